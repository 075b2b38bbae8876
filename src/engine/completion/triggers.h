#pragma once

#include <functional>
#include <map>

#include "base/event/poller.h"
#include "engine/completion/counter.h"

namespace weft {

// Work that waits for a counter to reach a threshold. It runs in a round of its own, never from within
// the completion that moved the counter. But it falls due at once, so a reset of the counter cannot undo
// that.
class Triggers final : public Task, private Counter::Alarm {
 public:
  struct Work {
    // What it will touch, so that closing that can drop it.
    const void* target;
    // How the program names it when it cancels.
    void* context;
    // FI_QUEUE_WORK, for which the counter's errors count as well. For FI_TRIGGER only its successes do.
    bool deferred;
    std::function<void()> start;
    // It could not start, or was cancelled.
    std::function<void(const Failure&)> fail;
  };

  // The counter is null if the work is due already.
  using Filter = std::function<bool(const Counter*, const Work&)>;

  explicit Triggers(Poller& poller) : Task(poller) {}

  void add(Counter& counter, uint64_t threshold, Work work);
  // Takes out the work for which `chosen(counter, work)` holds, and returns how much that was. With a
  // `cause`, each fails with it.
  size_t remove_if(const Filter& chosen, const Failure* cause = nullptr) noexcept;
  // Starts all that is due.
  bool poll() override;

 private:
  // Equal thresholds keep the order in which they were added.
  using Queue = std::multimap<uint64_t, Work>;

  void on_threshold(Counter& counter) noexcept override;
  void on_failure(const Failure& /*failure*/) noexcept override {}
  static void move_to_end(Queue& to, Queue& from, Queue::iterator entry) noexcept;
  void set_alarms() noexcept;

  std::map<Counter*, Queue> queues_;
  // A Queue too, so that work can move here without an allocation.
  Queue due_;
};

}  // namespace weft
