#include "check/runner/interruption.h"

namespace weft::check {
namespace {

volatile std::sig_atomic_t postponed_signal = 0;

}  // namespace

Interruption::Interruption() {
  struct sigaction postpone {};
  postpone.sa_handler = [](int signal) { postponed_signal = signal; };
  postpone.sa_flags = SA_RESTART;  // poll() returns all the same
  for (size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals.at(i), nullptr, &before_.at(i));
    if (before_.at(i).sa_handler != SIG_IGN) sigaction(kSignals.at(i), &postpone, nullptr);
  }
}

Interruption::~Interruption() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals.at(i), &before_.at(i), nullptr);
  if (came()) static_cast<void>(std::raise(postponed_signal));
}

bool Interruption::came() { return postponed_signal != 0; }

}  // namespace weft::check
