#pragma once

#include <atomic>
#include <deque>
#include <functional>

#include "engine/wire/frames.h"
#include "runtime/worker_member.h"
#include "transport/port.h"

namespace weft {

// Shares one port among the lanes of a scalable endpoint, each of which has a worker of its own. A lane dials
// on its own poller. A link that is accepted starts on lane 0's, and moves to the lane that its first frame
// names.
//
// Whoever holds one worker's lock must not wait for another's. So what passes between lanes waits with its
// sender, which tries the other lock until it gets it.
class LaneSwitch {
 public:
  using LossHandler = std::function<void(const Address& peer)>;

  // `port` runs on the worker of the first of `lanes`. They must all outlive the switch.
  LaneSwitch(Port& port, const std::vector<const WorkerMember*>& lanes);
  ~LaneSwitch();

  // All of these need the lock of the lane in question.
  //
  // Returns the lane's own port. `on_loss` hears of the peers that other lanes have lost.
  Port& open(Lane lane, Poller& poller, LossHandler on_loss);
  // Links for it go to lane 0 from now on, which must be closed last.
  void close(Lane lane) noexcept;
  void tell_others_of_loss(Lane from, const Address& peer) noexcept;

 private:
  class LanePort;
  class UnsortedLink;
  struct Slot {
    explicit Slot(const WorkerMember& member);

    const WorkerMember& member;
    std::unique_ptr<LanePort> port;
    std::atomic<bool> closed = false;
  };

  [[nodiscard]] bool lanes_share_a_worker() const;

  Port& port_;
  std::deque<Slot> slots_;
};

}  // namespace weft
