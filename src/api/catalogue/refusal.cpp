#include "api/catalogue/refusal.h"

#include <atomic>
#include <memory>

#include "base/log/log.h"
#include "base/os/descriptor.h"

namespace weft {
namespace {

// Whoever exchanges it owns what it pointed to.
std::atomic<Refusal*> held_refusal{nullptr};
std::atomic<bool> fabric_was_opened{false};

struct WarningAtExit {
  unsigned generation = fork_generation();

  ~WarningAtExit() {
    const std::unique_ptr<Refusal> last(held_refusal.exchange(nullptr));
    if (last != nullptr && !fabric_was_opened && generation == fork_generation()) last->warn();
  }
};

}  // namespace

void Refusal::warn() const {
  for (const Reason& reason : reasons_) Log(reason.provider.c_str()).warn(FI_LOG_CORE, "{}", reason.sentence);
}

void Refusal::hold_back() && {
  for (const Reason& reason : reasons_) Log(reason.provider.c_str()).info(FI_LOG_CORE, "{}", reason.sentence);
  static const WarningAtExit at_exit;
  delete held_refusal.exchange(new Refusal(std::move(*this)));
}

void Refusal::on_fabric_opened() { fabric_was_opened = true; }

}  // namespace weft
