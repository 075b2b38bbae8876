#include "runtime/worker.h"

#include "runtime/progress_thread.h"

namespace weft {

void Worker::wake() noexcept { progress_thread_.attend(*this); }

void Worker::on_progress_needed() noexcept {
  recently_needed_.store(true, std::memory_order_relaxed);
  if (!std::exchange(attended_, true)) progress_thread_.attend(*this);
}

void Worker::add_alert(int fd, uint32_t events) { progress_thread_.add_alert(*this, fd, events); }

void Worker::forget_alert(int fd) noexcept { progress_thread_.forget_alert(fd); }

void Worker::recycle_if_unused() noexcept {
  if (recycled_ || !members_.empty() || !tasks().empty()) return;
  recycled_ = true;
  close_descriptors();
  lock_.forget_contention();
  progress_thread_.recycle(*this);
}

Worker* WorkerLock::lock_slowly(const WorkerMember& member) {
  for (;;) {
    Worker* worker = member.worker_.load(std::memory_order_acquire);
    worker->lock().lock_slowly();
    // The member may have moved while we waited.
    if (member.worker_.load(std::memory_order_relaxed) == worker) return worker;
    worker->lock().unlock(nullptr);
  }
}

WorkerMember::WorkerMember(WorkerMember* companion)
    : worker_(companion != nullptr ? companion->worker_.load() : &ProgressThread::instance().hire()) {
  const WorkerLock lock(companion != nullptr ? *companion : *this);
  Worker& worker = lock.worker();
  worker_ = &worker;
  worker.recycled_ = false;
  worker.members_.push_back(*this);
  ++worker.member_count_;
}

void WorkerMember::leave() noexcept {
  if (std::exchange(left_, true)) return;
  const WorkerLock lock(*this);
  unlink();
  --lock.worker().member_count_;
  lock.worker().recycle_if_unused();
}

void WorkerMember::join(WorkerMember& other) {
  if (worker_ == other.worker_) return;
  // Nobody else ever holds two workers' locks, so with this one they cannot deadlock.
  const std::lock_guard merging(worker_.load()->progress_thread_.merge_mutex());
  if (worker_ == other.worker_) return;
  const bool mine_first = std::less<>()(worker_.load(), other.worker_.load());
  const WorkerLock first(mine_first ? *this : other);
  const WorkerLock second(mine_first ? other : *this);
  Worker* kept = &first.worker();
  Worker* dissolved = &second.worker();
  if (kept->member_count_ < dissolved->member_count_) std::swap(kept, dissolved);

  kept->absorb(*dissolved);
  for (WorkerMember& member : dissolved->members_) {
    member.worker_.store(kept, std::memory_order_release);
    member.on_new_worker(*kept);
  }
  kept->members_.splice(kept->members_.end(), dissolved->members_);
  kept->member_count_ += std::exchange(dissolved->member_count_, 0);
  dissolved->recycle_if_unused();
}

}  // namespace weft
