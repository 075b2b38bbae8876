// Watching several queues and counters at once.
#pragma once

#include <mutex>
#include <vector>

#include "api/objects/events/waitable.h"
#include "api/objects/fabric/fabric.h"
#include "base/os/watch_set.h"

namespace weft {

class WaitSet final : public Object<WaitSet, fid_wait>, public Waitable {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_FABRIC;

  WaitSet(Fabric& fabric, const fi_wait_attr& attr);

  void add(Waitable& member);
  void remove(Waitable& member) noexcept;

  int control(int command, void* argument) { return control_waiting(command, argument); }
  bool has_news(uint64_t& /*seen*/) override { return any_member_has_news(); }
  bool prepare_sleep() override;
  int descriptor() override { return watched_.descriptor(); }

 private:
  struct Member {
    Waitable* object;
    int descriptor;
    uint64_t seen = 0;
  };

  bool any_member_has_news();
  int wait(int timeout);

  Use<Fabric> fabric_;
  WatchSet watched_;
  std::mutex mutex_;
  std::vector<Member> members_;
};

// A queue or counter, which belongs to a wait set if it was opened with FI_WAIT_SET.
class WaitSetMember : public Waitable {
 protected:
  WaitSetMember(UseCount& use_count, fi_wait_obj kind, fid_wait* set);
  ~WaitSetMember() = default;

  // The set calls virtual functions, so a derived class enters last in its constructor, and leaves first in
  // its destructor.
  void enter_set();
  void leave_set() noexcept;

 private:
  Use<WaitSet> set_;
};

}  // namespace weft
