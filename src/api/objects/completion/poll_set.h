#pragma once

#include <mutex>
#include <vector>
#include "api/objects/domain/domain.h"

namespace weft {

// fi_poll: finds which of several queues and counters have something to read.
class PollSet final : public Object<PollSet, fid_poll> {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_DOMAIN;

  PollSet(Domain& domain, const fi_poll_attr& attr);

 private:
  struct Member {
    struct fid* object;
    uint64_t seen = 0;
  };

  int poll(void** contexts, int count);
  int add(struct fid* object, uint64_t flags);
  int remove(struct fid* object, uint64_t flags);

  Use<Domain> domain_;
  std::mutex mutex_;
  std::vector<Member> members_;
};

}  // namespace weft
