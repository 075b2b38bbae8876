#include "api/objects/events/wait_set.h"

#include <algorithm>

#include "runtime/blocking_wait.h"

namespace weft {
namespace {

fi_wait_obj kind_of(const fi_wait_attr& attr) {
  if (attr.flags != 0) fail(FI_EINVAL, "a wait set takes no flags");
  if (attr.wait_obj == FI_WAIT_NONE || attr.wait_obj == FI_WAIT_SET)
    fail(FI_EINVAL, "a wait set needs a wait object of its own");
  return attr.wait_obj;
}

}  // namespace

WaitSet::WaitSet(Fabric& fabric, const fi_wait_attr& attr)
    : Object(FI_CLASS_WAIT, nullptr, fabric.log()), Waitable(*this, kind_of(attr)), fabric_(fabric) {
  static constinit fi_ops_wait table{.size = sizeof table, .wait = Entry<&WaitSet::wait>::call};
  ops = &table;
}

void WaitSet::add(Waitable& member) {
  const int fd = member.descriptor();
  const std::lock_guard hold(mutex_);
  members_.reserve(members_.size() + 1);
  watched_.watch(fd, Readiness::kReadable);
  members_.push_back({&member, fd});
}

void WaitSet::remove(Waitable& member) noexcept {
  const std::lock_guard hold(mutex_);
  const auto entry = std::find_if(members_.begin(), members_.end(),
                                  [&](const Member& known) { return known.object == &member; });
  if (entry == members_.end()) return;
  watched_.forget(entry->descriptor);
  members_.erase(entry);
}

bool WaitSet::any_member_has_news() {
  const std::lock_guard hold(mutex_);
  return std::any_of(members_.begin(), members_.end(),
                     [](Member& member) { return member.object->has_news(member.seen); });
}

bool WaitSet::prepare_sleep() {
  const std::lock_guard hold(mutex_);
  return std::all_of(members_.begin(), members_.end(),
                     [](const Member& member) { return member.object->prepare_sleep(); });
}

int WaitSet::wait(int timeout) {
  for (const Deadline deadline(timeout);;) {
    const bool may_sleep = prepare_sleep();
    if (any_member_has_news()) return 0;
    if (deadline.passed()) return -FI_ETIMEDOUT;
    if (may_sleep) sleep_until_readable({descriptor()}, deadline.time());
  }
}

WaitSetMember::WaitSetMember(UseCount& use_count, fi_wait_obj kind, fid_wait* set)
    : Waitable(use_count, kind) {
  if (kind != FI_WAIT_SET) return;
  set_ = Use(required(WaitSet::try_from(set == nullptr ? nullptr : &set->fid), "the wait set"));
}

void WaitSetMember::enter_set() {
  if (set_) set_->add(*this);
}

void WaitSetMember::leave_set() noexcept {
  if (set_) set_->remove(*this);
}

}  // namespace weft
