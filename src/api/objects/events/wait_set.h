// Watching several queues and counters at once.
#pragma once

#include <mutex>
#include <vector>

#include "api/objects/domain/domain.h"
#include "api/objects/events/waitable.h"
#include "base/os/epoll.h"

namespace weft {

class WaitSet final : public Object<WaitSet, fid_wait>, public Waitable {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_FABRIC;

  WaitSet(Fabric& fabric, const fi_wait_attr& attr);

  void add(Waitable& member);
  void remove(Waitable& member) noexcept;

  int control(int command, void* argument) { return control_waiting(command, argument); }
  bool has_news() override;
  bool prepare_sleep() override;
  int descriptor() override { return epoll_.descriptor(); }

 private:
  int wait(int timeout);

  Use<Fabric> fabric_;
  Epoll epoll_;
  std::mutex mutex_;
  // Each with its descriptor.
  std::vector<std::pair<Waitable*, int>> members_;
};

class PollSet final : public Object<PollSet, fid_poll> {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_DOMAIN;

  PollSet(Domain& domain, const fi_poll_attr& attr);

 private:
  int poll(void** contexts, int count);
  int add(struct fid* object, uint64_t flags);
  int remove(struct fid* object, uint64_t flags);

  Use<Domain> domain_;
  std::mutex mutex_;
  std::vector<struct fid*> members_;
};

}  // namespace weft
