#include "engine/completion/triggers.h"

namespace weft {

void Triggers::add(Counter& counter, uint64_t threshold, Work work) {
  queues_[&counter].emplace(threshold, std::move(work));
  on_threshold(counter);
  poll();
}

void Triggers::move_to_end(Queue& to, Queue& from, Queue::iterator entry) noexcept {
  Queue::node_type node = from.extract(entry);
  node.key() = 0;
  to.insert(std::move(node));
}

size_t Triggers::remove_if(const Filter& chosen, const Failure* cause) noexcept {
  Queue removed;
  const auto take_from = [&](Queue& queue, const Counter* counter) {
    for (auto next = queue.begin(); next != queue.end();) {
      if (const auto entry = next++; chosen(counter, entry->second)) move_to_end(removed, queue, entry);
    }
  };
  for (auto& [counter, queue] : queues_) take_from(queue, counter);
  take_from(due_, nullptr);
  set_alarms();
  // Last, because a failure moves counters, and so the queues.
  if (cause != nullptr) {
    for (const auto& [place, work] : removed) work.fail(*cause);
  }
  return removed.size();
}

void Triggers::on_threshold(Counter& counter) noexcept {
  Queue& queue = queues_.find(&counter)->second;
  for (auto next = queue.begin(); next != queue.end() && next->first <= counter.total();) {
    const auto entry = next++;
    if (entry->second.deferred || entry->first <= counter.value()) move_to_end(due_, queue, entry);
  }
  set_alarms();
  if (due_.empty()) return;
  activate();
  set_needs_progress(true);
}

bool Triggers::poll() {
  while (!due_.empty()) {
    const Work work = std::move(due_.extract(due_.begin()).mapped());
    try {
      work.start();
    } catch (const std::exception&) {
      work.fail(Failure::current());
    }
  }
  deactivate();
  set_needs_progress(false);
  return true;
}

void Triggers::set_alarms() noexcept {
  for (auto next = queues_.begin(); next != queues_.end();) {
    auto& [counter, queue] = *next;
    counter->set_alarm(queue.empty() ? nullptr : this, queue.empty() ? 0 : queue.begin()->first);
    next = queue.empty() ? queues_.erase(next) : std::next(next);
  }
}

}  // namespace weft
