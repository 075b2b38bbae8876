#include "runtime/worker.h"

namespace weft {

void Worker::add(Member& member) noexcept {
  member.set_worker(*this);
  members_.push_back(member);
  ++member_count_;
  in_use_ = true;
}

void Worker::remove(Member& member) noexcept {
  member.unlink();
  --member_count_;
  recycle_if_unused();
}

void Worker::merge(Worker& one, Worker& other) noexcept {
  Worker& kept = one.member_count_ >= other.member_count_ ? one : other;
  Worker& emptied = &kept == &one ? other : one;
  kept.absorb(emptied);
  for (Member& member : emptied.members_) {
    member.set_worker(kept);
    member.on_new_worker(kept);
  }
  kept.members_.splice(kept.members_.end(), emptied.members_);
  kept.member_count_ += std::exchange(emptied.member_count_, 0);
  emptied.recycle_if_unused();
}

void Worker::announce_process_exit() noexcept {
  for (Member& member : members_) member.on_process_exit();
}

void Worker::recycle_if_unused() noexcept {
  if (!in_use_ || !members_.empty() || !tasks().empty()) return;
  in_use_ = false;
  close_descriptors();
  lock_.forget_contention();
  on_unused();
}

}  // namespace weft
