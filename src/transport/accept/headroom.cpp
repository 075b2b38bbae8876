#include "transport/accept/headroom.h"

#include <atomic>

#include "base/log/log.h"
#include "base/os/clock.h"
#include "base/os/process.h"
#include "base/shortage.h"

namespace weft {
namespace {

constexpr size_t kSpareMiB = 4;
// Longer than any pause between two attempts.
constexpr auto kSpellOutlastsAttempt = std::chrono::seconds(2);

struct Spell {
  std::string_view lacking;
  std::atomic<Clock::time_point> end{Clock::time_point::min()};
};
constinit std::array<Spell, 3> spells{{{"descriptors"}, {"memory"}, {"the system"}}};

Spell& spell_of(const Failure& cause) {
  if (!is_shortage(cause)) return spells[2];
  return cause.code() == ENOMEM || cause.code() == ENOBUFS ? spells[1] : spells[0];
}

}  // namespace

void require_spare_memory() {
  if (!can_allocate(kSpareMiB << 20))
    fail(ENOMEM, "less than {} MiB of memory or address space is left", kSpareMiB);
}

size_t count_spare_descriptors(Poller& poller, size_t most) noexcept {
  std::vector<Descriptor> spare;
  try {
    while (spare.size() < most) spare.push_back(duplicate(poller.descriptor(), "cannot count descriptors"));
  } catch (const std::exception&) {
    return spare.size();
  }
  return most;
}

Headroom::Headroom(int any) {
  require_spare_memory();
  for (Descriptor& spare : descriptors_) spare = duplicate(any, "cannot accept a connection");
}

void note_connections_wait(const Failure& cause) noexcept {
  Spell& spell = spell_of(cause);
  const Clock::time_point now = Clock::now();
  if (spell.end.exchange(now + kSpellOutlastsAttempt) < now)
    kCoreLog.warn(FI_LOG_EP_CTRL, "{}; new connections wait for {}", cause.what(), spell.lacking);
}

std::vector<std::string_view> what_connections_wait_for() {
  std::vector<std::string_view> lacking;
  for (const Spell& spell : spells) {
    if (Clock::now() <= spell.end.load()) lacking.push_back(spell.lacking);
  }
  return lacking;
}

}  // namespace weft
