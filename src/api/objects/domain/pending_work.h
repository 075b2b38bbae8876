#pragma once

#include <memory>
#include <optional>
#include <set>
#include "engine/completion/triggers.h"
#include "runtime/worker_member.h"

namespace weft {

// A domain's triggered and deferred operations that still wait for their counters. Every call takes the
// domain's lock, so the caller must hold none.
class PendingWork {
 public:
  explicit PendingWork(WorkerMember& domain) : domain_(domain) {}
  ~PendingWork();

  void add(Counter& counter, uint64_t threshold, Triggers::Work work);
  // Keeps a completion counter alive, since work may complete into it after the program has closed it.
  void retain(const std::shared_ptr<Counter>& counter);

  // Returns how many were removed. With a `cause`, each fails with it.
  size_t remove_if(const Triggers::Filter& chosen, const Failure* cause = nullptr) noexcept;
  // fi_cancel on the endpoint handle `target`.
  void cancel(const void* target, void* context) noexcept;
  // An endpoint handle or a counter is closing. Work on it is dropped, and work that waits for it fails.
  void forget(const void* target) noexcept;

 private:
  WorkerMember& domain_;
  std::optional<Triggers> triggers_;
  std::set<std::shared_ptr<Counter>> completion_counters_;
};

}  // namespace weft
