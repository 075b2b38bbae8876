#pragma once

#include "engine/budget.h"
#include "engine/receive.h"
#include "engine/region.h"
#include "engine/reporter.h"

namespace weft {

class ReceiveQueue;

// One receive context of one endpoint: the queue in which its messages are matched, which it may share
// with other endpoints, and the sinks that hear of them.
class Inbox : public Listed<> {
 public:
  Inbox(Endpoint& endpoint, Budget& budget, const Log& log)
      : endpoint(endpoint), budget(budget), reporter(log) {}

  // The message has been copied into `receive`, as far as it fits.
  [[gnu::always_inline]] void complete(const Receive& receive, Peer& peer,
                                       const Envelope& envelope) noexcept {
    if (receive.multi || sources != nullptr || envelope.size > receive.buffer.size()) [[unlikely]] {
      return complete_with_care(receive, peer, envelope);
    }
    reporter.succeed(receive.terms, kMessages,
                     {{receive.terms.context, envelope.flags, envelope.size, receive.buffer.data(),
                       envelope.data, envelope.tag}},
                     envelope.size);
  }
  // A peek found the message, or a discard dropped it.
  void describe(const Terms& terms, Peer& peer, const Envelope& envelope) noexcept;
  // `kind` is FI_RMA or FI_ATOMIC.
  void report_remote_data(Peer& peer, uint32_t kind, uint64_t data, const Grant& grant);

  Endpoint& endpoint;
  Budget& budget;
  ReceiveQueue* queue = nullptr;
  Reporter reporter;
  // Set for FI_SOURCE.
  const AddressBook* sources = nullptr;
  // FI_SOURCE_ERR.
  bool unknown_source_fails = false;
  // FI_RX_CQ_DATA.
  bool remote_data_takes_receive = false;

 private:
  void complete_with_care(const Receive& receive, Peer& peer, const Envelope& envelope) noexcept;
  fi_addr_t source_of(Peer& peer) const noexcept;
  void report(const Terms& terms, Peer& peer, Completion completion) noexcept;
};

// `receive` ends without its message.
void fail_receive(const Reporter& reporter, const Receive& receive, Space space,
                  const Failure& cause) noexcept;

}  // namespace weft
