#pragma once

#include "engine/completion/completion_sinks.h"
#include "engine/rma/region.h"
#include "engine/rx/budget.h"
#include "engine/rx/receive.h"

namespace weft {

class MatchQueue;

// What a run of messages needs to know of its inbox.
struct PlainSink {
  [[nodiscard]] bool suits(const Receive& receive) const {
    return (receive.op_context.flags & (FI_MULTI_RECV | kNoEntry | kObserved | needed_flags)) == needed_flags;
  }

  CompletionQueue* queue = nullptr;
  uint64_t needed_flags = 0;
};

// One receive context of one endpoint: the queue in which its messages are matched, which it may share
// with other endpoints, and the sinks that hear of them.
class RxContext : public Listed<> {
 public:
  RxContext(Endpoint& endpoint, Budget& budget, const Log& log)
      : endpoint(endpoint), budget(budget), sinks(log) {}

  // Empty unless each of the next `count` ordinary receives ends in one quiet entry and nothing else.
  [[nodiscard, gnu::always_inline]] PlainSink plain_sink(size_t count) const {
    if (sinks.queue == nullptr || sources != nullptr || sinks.counters[kMessages] != nullptr ||
        !sinks.queue->takes_quietly(count))
      return {};
    return {sinks.queue, sinks.selective ? FI_COMPLETION : 0};
  }
  // The message has been copied into `receive`, as far as it fits.
  void complete(const Receive& receive, Peer& peer, const Envelope& envelope) noexcept;
  // A peek found the message, or a discard dropped it.
  void describe(const OpContext& op_context, Peer& peer, const Envelope& envelope) noexcept;
  // `kind` is FI_RMA or FI_ATOMIC.
  void report_remote_data(Peer& peer, uint32_t kind, uint64_t data, const Grant& grant);

  Endpoint& endpoint;
  Budget& budget;
  MatchQueue* queue = nullptr;
  CompletionSinks sinks;
  // Set for FI_SOURCE.
  const AddressTable* sources = nullptr;
  // FI_SOURCE_ERR.
  bool unknown_source_fails = false;
  // FI_RX_CQ_DATA.
  bool remote_data_takes_receive = false;

 private:
  fi_addr_t source_of(Peer& peer) const noexcept;
  void report(const OpContext& op_context, Peer& peer, Completion completion) noexcept;
};

// `receive` ends without its message.
void fail_receive(const CompletionSinks& sinks, const Receive& receive, Space space,
                  const Failure& cause) noexcept;

}  // namespace weft
