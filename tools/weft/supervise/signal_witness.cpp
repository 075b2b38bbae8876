#include "weft/supervise/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/failure.h"
#include "weft/files.h"
#include "weft/supervise/forked.h"

namespace weft::tools {
namespace {

constexpr std::chrono::milliseconds kTimeForSender{30};
constexpr int kAnswerTimeLimitMs = 2000;

// `pkill weft` must not find the witness, or we would believe that the command had the signal too.
void rename_process(std::string_view name) {
  prctl(PR_SET_NAME, name.data());
  const size_t room = read_file("/proc/self/cmdline").value_or("").size();
  if (room == 0) return;
  std::fill_n(program_invocation_name, room, '\0');
  name.copy(program_invocation_name, room - 1);
}

[[noreturn]] void bear_witness(int socket) {
  rename_process("signal-witness");
  release_inherited_descriptors();
  for (int signal = 0; recv(socket, &signal, sizeof signal, 0) == sizeof signal;) {
    const bool seen = take_signal(signal, kTimeForSender);
    send(socket, &seen, sizeof seen, MSG_NOSIGNAL);
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

SignalWitness::SignalWitness() {
  // Not a Descriptor, which a child does not inherit.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_errno("opening a socket");
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ == 0) {
    die_with(parent);
    bear_witness(ends[1]);
  }
  const Failure failure = Failure::from_errno("starting a process");
  sigprocmask(SIG_SETMASK, &before, nullptr);
  close(ends[1]);
  socket_ = ends[0];
  if (pid_ > 0) return;
  close(socket_);
  throw Failure(failure);
}

SignalWitness::~SignalWitness() {
  close(socket_);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::has_seen(int signal) {
  bool seen = false;
  // An answer that came too late belongs to an earlier question.
  while (recv(socket_, &seen, sizeof seen, MSG_DONTWAIT) > 0) {
  }
  pollfd answer{.fd = socket_, .events = POLLIN};
  return send(socket_, &signal, sizeof signal, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 &&
         poll(&answer, 1, kAnswerTimeLimitMs) > 0 && recv(socket_, &seen, sizeof seen, MSG_DONTWAIT) > 0 &&
         seen;
}

bool take_signal(int signal, std::chrono::milliseconds patience) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  const timespec time{.tv_sec = patience.count() / 1000, .tv_nsec = patience.count() % 1000 * 1'000'000};
  return sigtimedwait(&one, nullptr, &time) == signal;
}

}  // namespace weft::tools
