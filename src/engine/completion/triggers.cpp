#include "engine/completion/triggers.h"

namespace weft {

void Triggers::add(Counter& counter, uint64_t threshold, Work work) {
  queues_[&counter].emplace(threshold, std::move(work));
  poll();
}

size_t Triggers::remove_if(const std::function<bool(const Counter&, const Work&)>& chosen,
                           const Failure* cause) noexcept {
  size_t removed = 0;
  for (auto& [counter, queue] : queues_) {
    for (auto next = queue.begin(); next != queue.end();) {
      const auto entry = next++;
      if (!chosen(*counter, entry->second)) continue;
      if (cause != nullptr) entry->second.fail(*cause);
      queue.erase(entry);
      ++removed;
    }
  }
  set_alarms();
  return removed;
}

void Triggers::on_threshold() noexcept {
  activate();
  set_needs_progress(true);
}

bool Triggers::start_one() {
  for (auto& [counter, queue] : queues_) {
    if (queue.empty() || queue.begin()->first > counter->total()) continue;
    const Work work = std::move(queue.extract(queue.begin()).mapped());
    try {
      work.start();
    } catch (const std::exception&) {
      work.fail(Failure::current());
    }
    return true;
  }
  return false;
}

bool Triggers::poll() {
  while (start_one()) {
  }
  set_alarms();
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
