#include "runtime/worker_member.h"

#include "runtime/progress_thread.h"

namespace weft {

WorkerMember::WorkerMember(WorkerMember* companion)
    : Member(companion != nullptr ? *companion->current_worker()
                                  : ProgressThread::instance().unused_worker()) {
  const WorkerLock lock(companion != nullptr ? *companion : *this);
  lock.worker().add(*this);
}

void WorkerMember::leave() noexcept {
  if (std::exchange(left_, true)) return;
  const WorkerLock lock(*this);
  lock.worker().remove(*this);
}

void WorkerMember::join(WorkerMember& other) {
  if (current_worker() == other.current_worker()) return;
  // Nobody else ever holds two workers' locks, so with this one they cannot deadlock.
  const std::lock_guard merging(ProgressThread::instance().merge_mutex());
  if (current_worker() == other.current_worker()) return;
  const bool mine_first = std::less<>()(current_worker(), other.current_worker());
  const WorkerLock first(mine_first ? *this : other);
  const WorkerLock second(mine_first ? other : *this);
  Worker::merge(first.worker(), second.worker());
}

Worker* WorkerLock::lock_slowly(const WorkerMember& member) {
  for (;;) {
    Worker* worker = member.current_worker();
    worker->lock().lock_slowly();
    // The member may have moved while we waited.
    if (member.current_worker() == worker) return worker;
    worker->lock().unlock(nullptr);
  }
}

}  // namespace weft
