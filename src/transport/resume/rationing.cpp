#include "transport/resume/rationing.h"

#include <algorithm>
#include <cerrno>

#include "transport/accept/headroom.h"

namespace weft::resume {
namespace {

// A dial must leave enough to accept a connection. Otherwise processes that dial each other at once would
// spend all their descriptors on calls that none of them can answer.
constexpr size_t kDescriptorsToDial = kDescriptorsToAccept + 1;

// A shorter pause is probably the wait for a reply.
constexpr auto kQuietAfter = std::chrono::milliseconds(10);
// If no session is quiet for this long, the busy ones take turns.
constexpr auto kLongestTurn = std::chrono::milliseconds(250);
// Longer than any pause between two attempts to get a descriptor.
constexpr auto kShortageOverAfter = std::chrono::seconds(1);

}  // namespace

void Rationing::require_turn(const Claimant* claimant, Poller& poller) {
  const bool others_first = !waiting_.empty() && &waiting_.front() != claimant;
  if (others_first || !may_dial(poller)) fail(EMFILE, "cannot dial: too few descriptors are left");
  accepted_last_ = false;
}

bool Rationing::may_dial(Poller& poller) const {
  if (connected_.empty()) return true;
  const size_t spare = count_spare_descriptors(poller, kDescriptorsToDial);
  if (spare == kDescriptorsToDial) return true;
  // A stream of callers would never leave that many. So after each, one dial may take from what the listener
  // has left, if parking could make up for it.
  const size_t parkable = std::ranges::count_if(connected_, &Claimant::can_park);
  return accepted_last_ && spare >= kDescriptorsToAccept - 1 && spare + parkable >= kDescriptorsToDial;
}

void Rationing::on_accepted() noexcept {
  accepted_last_ = true;
  if (!waiting_.empty()) waiting_.front().on_turn();
}

void Rationing::wait(Claimant& claimant) noexcept {
  if (!claimant.is_linked()) waiting_.push_back(claimant);
  if (&waiting_.front() == &claimant) make_room();
}

void Rationing::on_connected(Claimant& claimant) noexcept {
  leave(claimant);
  claimant.used_at_ = Clock::now();
  connected_.push_back(claimant);
}

void Rationing::note_use(Claimant& claimant) noexcept {
  if (std::exchange(claimant.frames_seen_, claimant.frames()) == claimant.frames()) return;
  claimant.used_at_ = Clock::now();
  claimant.unlink();
  connected_.push_back(claimant);
}

void Rationing::leave(Claimant& claimant) noexcept {
  if (!claimant.is_linked()) return;
  claimant.unlink();
  if (!waiting_.empty()) waiting_.front().on_turn();
}

void Rationing::make_room_to_accept(Poller& poller) noexcept {
  // Otherwise the sessions would lose their connections for nothing.
  if (connected_.size() + count_spare_descriptors(poller, kDescriptorsToAccept) >= kDescriptorsToAccept)
    make_room();
}

void Rationing::make_room() noexcept {
  const auto now = Clock::now();
  if (now - std::exchange(asked_at_, now) > kShortageOverAfter) refused_since_ = now;
  // Several at once, so that a crowd does not pay for a failed attempt each.
  const size_t batch = 1 + connected_.size() / 8;
  if (park_some(batch, true) != 0 || (now - refused_since_ >= kLongestTurn && park_some(batch, false) != 0))
    refused_since_ = now;
}

size_t Rationing::park_some(size_t most, bool only_quiet) noexcept {
  const auto now = Clock::now();
  size_t parked = 0;
  for (auto next = connected_.begin(); next != connected_.end() && parked < most;) {
    Claimant& claimant = *next++;
    if (only_quiet) note_use(claimant);
    const bool quiet = claimant.settled() && now - claimant.used_at_ >= kQuietAfter;
    if ((quiet || !only_quiet) && claimant.can_park() && claimant.park()) ++parked;
  }
  return parked;
}

}  // namespace weft::resume
