#pragma once

#include <memory>

#include "api/objects/domain/domain.h"
#include "api/objects/events/wait_set.h"
#include "engine/completion/counter.h"
#include "runtime/blocking_wait.h"

namespace weft {

class CounterObject final : public Object<CounterObject, fid_cntr>,
                            public BlockingWait,
                            public WaitSetMember {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_CNTR;

  CounterObject(Domain& domain, const fi_cntr_attr& attr, void* context);
  ~CounterObject();

  // Shared, because deferred work may complete into it after it was closed.
  [[nodiscard]] const std::shared_ptr<Counter>& counter() const { return counter_; }
  [[nodiscard]] Domain& domain() const { return *domain_; }

  int control(int command, void* argument);
  bool has_news(uint64_t& seen) override;
  bool prepare_sleep() override;
  int descriptor() override { return BlockingWait::descriptor(); }

 private:
  using Values = std::pair<uint64_t, uint64_t>;

  Values read();
  template <class Change>
  int change(Change compute);
  int wait_for(uint64_t threshold, int timeout);
  // Whether the values differ from `seen`, which is then brought up to date.
  bool changed_since(uint64_t& seen) const;

  Waiters<OnSubject>& waiters() override { return counter_->waiters(); }

  std::shared_ptr<Counter> counter_;
  Use<Domain> domain_;
  uint64_t operation_flags_ = 0;
  uint64_t slept_on_ = 0;
};

}  // namespace weft
