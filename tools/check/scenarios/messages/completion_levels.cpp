// When a send completes, and whether it says so.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

// Stronger levels imply the weaker, so the sender may overwrite its buffer after any of them.
void complete_at(uint64_t level) {
  Node node({.tx_flags = level});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    for (const uint64_t flags : {uint64_t{0}, level}) {
      if (rank() == 1) {
        node.recv_pattern(size, size + flags);
        continue;
      }
      const Buffer out = node.filled(size, size + flags);
      await(node.send(out, {.flags = flags}));
      out.blank();
    }
  }
}

MESSAGE_SCENARIO(inject_complete) { complete_at(FI_INJECT_COMPLETE); }

MESSAGE_SCENARIO(transmit_complete, .connected = true) { complete_at(FI_TRANSMIT_COMPLETE); }

MESSAGE_SCENARIO(delivery_complete, .connected = true) { complete_at(FI_DELIVERY_COMPLETE); }

MESSAGE_SCENARIO(delivery_complete_means_placed) {
  Node node({.tx_flags = FI_DELIVERY_COMPLETE});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Buffer memory = rank() == 0 ? node.filled(size, 1) : node.buffer(size);
    Op* received = rank() == 1 ? node.recv(memory) : nullptr;
    meet();
    if (rank() == 0) await(node.send(memory));
    meet();
    if (rank() == 0) continue;
    memory.expect(1);
    await(received);
  }
}

SCENARIO(tagged, match_complete) {
  Node node({.caps = FI_TAGGED, .tx_flags = FI_MATCH_COMPLETE});
  node.round_trip();
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    Op* sent = rank() == 0 ? node.send(node.filled(size, 1), {.flags = FI_MATCH_COMPLETE}) : nullptr;
    settle();
    if (rank() == 0) CHECK(!sent->completed());
    meet();
    rank() == 0 ? await(sent) : node.recv_pattern(size, 1);
  }
}

// Operations without FI_COMPLETION must leave no entry, which the fixture checks as it closes.
MESSAGE_SCENARIO(selective_completion, .connected = true) {
  Node node({.order = FI_ORDER_SAS}, {.binding = FI_SELECTIVE_COMPLETION});
  const Buffer quiet = rank() == 0 ? node.filled(100, 1) : node.buffer(100);
  if (rank() == 0) {
    node.send(whole(quiet));
    node.send_pattern(100, 2, {.flags = FI_COMPLETION});
  } else {
    node.recv(whole(quiet));
    node.recv_pattern(100, 2, {.flags = FI_COMPLETION});
    quiet.expect(1);
  }
  settle();
}

MESSAGE_SCENARIO(selective_completion_by_default_flags) {
  Node node({.order = FI_ORDER_SAS, .tx_flags = FI_COMPLETION, .rx_flags = FI_COMPLETION},
            {.binding = FI_SELECTIVE_COMPLETION});
  // Flags given to a call replace the defaults.
  rank() == 0 ? node.send(whole(node.filled(8, 1))) : node.recv(whole(node.buffer(8)));
  node.round_trip();
  settle();
}

MESSAGE_SCENARIO(selective_completion_reports_errors) {
  Node node(Wants{}, {.binding = FI_SELECTIVE_COMPLETION});
  if (rank() == 0) {
    await_any(node.send(node.filled(100, 1), {.flags = FI_COMPLETION}));
    return;
  }
  Op* received = node.recv(whole(node.buffer(10)));
  until([&] { return received->completed() || unsolicited()->completed(); }, "the error");
  await_error(received->completed() ? received : unsolicited(), FI_ETRUNC);
}

MESSAGE_SCENARIO(fence) {
  Node node({.caps = FI_FENCE, .order = FI_ORDER_SAS});
  const Buffer large = rank() == 0 ? node.filled(kLarge, 1) : node.buffer(kLarge);
  const Buffer small = node.buffer(8);
  Op* first = rank() == 0 ? node.send(large) : node.recv(large);
  Op* fenced = rank() == 0 ? node.send(small, {.flags = FI_FENCE}) : node.recv(small);
  const Completion later = await(fenced);
  large.expect(1);
  const Completion earlier = await(first);
  // A fence orders the sender's operations and their data, but not the entries of the receiver's queue.
  if (rank() == 0) CHECK(later.sequence > earlier.sequence);
}

}  // namespace
}  // namespace weft::check
