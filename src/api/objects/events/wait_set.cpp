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
    : Object(FI_CLASS_WAIT, nullptr, fabric.log()), Waitable(users, kind_of(attr), nullptr), fabric_(fabric) {
  static constinit fi_ops_wait table{.size = sizeof table, .wait = Entry<&WaitSet::wait>::call};
  ops = &table;
}

void WaitSet::add(Waitable& member) {
  const int fd = member.descriptor();
  const std::lock_guard hold(mutex_);
  members_.reserve(members_.size() + 1);
  epoll_.watch(fd, EPOLLIN);
  members_.emplace_back(&member, fd);
}

void WaitSet::remove(Waitable& member) noexcept {
  const std::lock_guard hold(mutex_);
  const auto entry = std::find_if(members_.begin(), members_.end(),
                                  [&](const auto& known) { return known.first == &member; });
  if (entry == members_.end()) return;
  epoll_.forget(entry->second);
  members_.erase(entry);
}

bool WaitSet::has_news() {
  const std::lock_guard hold(mutex_);
  return std::any_of(members_.begin(), members_.end(),
                     [](const auto& member) { return member.first->has_news(); });
}

bool WaitSet::prepare_sleep() {
  const std::lock_guard hold(mutex_);
  return std::all_of(members_.begin(), members_.end(),
                     [](const auto& member) { return member.first->prepare_sleep(); });
}

int WaitSet::wait(int timeout) {
  for (const Deadline deadline(timeout);;) {
    const bool may_sleep = prepare_sleep();
    if (has_news()) return 0;
    if (deadline.passed()) return -FI_ETIMEDOUT;
    if (may_sleep) sleep_on({descriptor()}, deadline);
  }
}

PollSet::PollSet(Domain& domain, const fi_poll_attr& attr)
    : Object(FI_CLASS_POLL, nullptr, domain.log()), domain_(domain) {
  if (attr.flags != 0) fail(FI_EINVAL, "a poll set takes no flags");
  static constinit fi_ops_poll table{.size = sizeof table,
                                     .poll = Entry<&PollSet::poll>::call,
                                     .poll_add = Entry<&PollSet::add>::call,
                                     .poll_del = Entry<&PollSet::remove>::call};
  ops = &table;
}

int PollSet::poll(void** contexts, int count) {
  if (count > 0) required(contexts, "the array of contexts");
  const std::lock_guard hold(mutex_);
  int found = 0;
  for (auto member = members_.begin(); member != members_.end() && found < count; ++member) {
    if (waitable_of(*member).has_news()) contexts[found++] = (*member)->context;
  }
  // Under a short array, no member may hide the others for ever.
  if (found == count && !members_.empty())
    std::rotate(members_.begin(), members_.begin() + 1, members_.end());
  return found;
}

int PollSet::add(struct fid* object, uint64_t /*flags*/) {
  Waitable& member = waitable_of(object);
  const std::lock_guard hold(mutex_);
  if (std::find(members_.begin(), members_.end(), object) != members_.end()) return 0;
  members_.push_back(object);
  ++member.use_count();
  ++users;
  return 0;
}

int PollSet::remove(struct fid* object, uint64_t /*flags*/) {
  const std::lock_guard hold(mutex_);
  if (std::erase(members_, object) == 0) fail(FI_EINVAL, "that object is not in the poll set");
  --waitable_of(object).use_count();
  --users;
  return 0;
}

}  // namespace weft
