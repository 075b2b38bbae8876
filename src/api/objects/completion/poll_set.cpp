#include "api/objects/completion/poll_set.h"

#include <algorithm>
#include "api/objects/completion/waitable_of.h"

namespace weft {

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
    if (waitable_of(member->object).has_news(member->seen)) contexts[found++] = member->object->context;
  }
  // If the array was too short for all, another member comes first next time.
  if (found == count && !members_.empty())
    std::rotate(members_.begin(), members_.begin() + 1, members_.end());
  return found;
}

int PollSet::add(struct fid* object, uint64_t /*flags*/) {
  Waitable& member = waitable_of(object);
  const std::lock_guard hold(mutex_);
  if (std::ranges::find(members_, object, &Member::object) != members_.end()) return 0;
  members_.push_back({object});
  ++member.use_count().users;
  ++users;
  return 0;
}

int PollSet::remove(struct fid* object, uint64_t /*flags*/) {
  const std::lock_guard hold(mutex_);
  if (std::erase_if(members_, [&](const Member& member) { return member.object == object; }) == 0)
    fail(FI_EINVAL, "that object is not in the poll set");
  --waitable_of(object).use_count().users;
  --users;
  return 0;
}

}  // namespace weft
