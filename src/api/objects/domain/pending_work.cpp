#include "api/objects/domain/pending_work.h"

namespace weft {

PendingWork::~PendingWork() {
  const WorkerLock lock(domain_);
  triggers_.reset();
}

void PendingWork::add(Counter& counter, uint64_t threshold, Triggers::Work work) {
  const WorkerLock lock(domain_);
  if (!triggers_) triggers_.emplace(lock.worker());
  triggers_->add(counter, threshold, std::move(work));
}

void PendingWork::retain(const std::shared_ptr<Counter>& counter) {
  const WorkerLock lock(domain_);
  completion_counters_.insert(counter);
}

size_t PendingWork::remove_if(const Triggers::Filter& chosen, const Failure* cause) noexcept {
  const WorkerLock lock(domain_);
  return triggers_ ? triggers_->remove_if(chosen, cause) : 0;
}

void PendingWork::cancel(const void* target, void* context) noexcept {
  const Failure cause(FI_ECANCELED, "the triggered operation was cancelled");
  bool found = false;
  const auto is_first_match = [&](const Counter*, const Triggers::Work& work) {
    return work.target == target && work.context == context && !std::exchange(found, true);
  };
  remove_if(is_first_match, &cause);
}

void PendingWork::forget(const void* target) noexcept {
  remove_if([&](const Counter*, const Triggers::Work& work) { return work.target == target; });
  const Failure cause(FI_ECANCELED, "the counter that was to trigger it was closed");
  remove_if([&](const Counter* counter, const Triggers::Work&) { return counter == target; }, &cause);
}

}  // namespace weft
