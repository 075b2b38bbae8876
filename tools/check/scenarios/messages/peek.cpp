// FI_PEEK, FI_CLAIM and FI_DISCARD.
#include "check/fixture/probe.h"

namespace weft::check {
namespace {

constexpr uint64_t kPeekTag = 0x77;

// Side 0 sends two messages of each size with one tag, patterns 1 and 2; side 1 must dispose of both.
void with_two_messages(const std::function<void(Node&, size_t)>& dispose) {
  Node node({.caps = FI_TAGGED, .order = FI_ORDER_SAS});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    if (rank() == 0) {
      await_all({node.send(node.filled(size, 1), {.tag = kPeekTag}),
                 node.send(node.filled(size, 2), {.tag = kPeekTag})});
    } else {
      dispose(node, size);
      expect_peek_misses(node, {.tag = kPeekTag});
    }
    meet();
  }
}

SCENARIO(tagged, peek, .connected = true) {
  with_two_messages([](Node& node, size_t size) {
    for (const uint64_t seed : {1, 2}) {
      const Completion found = peek_until_found(node, {.tag = kPeekTag & 0xf0, .ignore = 0xf});
      CHECK_BITS(found.flags, FI_TAGGED | FI_RECV);
      CHECK_EQ(found.len, size);
      CHECK_EQ(found.tag, kPeekTag);
      expect_peek_misses(node, {.tag = kPeekTag + 1});
      node.recv_pattern(size, seed, {.tag = kPeekTag});
    }
  });
}

SCENARIO(tagged, claim, .connected = true) {
  with_two_messages([](Node& node, size_t size) {
    Op* claim = new_op();
    CHECK_EQ(peek_until_found(node, {.tag = kPeekTag, .flags = FI_CLAIM, .op = claim}).len, size);
    node.recv_pattern(size, 2, {.tag = kPeekTag});
    CHECK_EQ(node.recv_pattern(size, 1, {.tag = kPeekTag, .flags = FI_CLAIM, .op = claim}).tag, kPeekTag);
  });
}

SCENARIO(tagged, claims_taken_out_of_order) {
  with_two_messages([](Node& node, size_t size) {
    const Envelope first{.tag = kPeekTag, .flags = FI_CLAIM, .op = new_op()};
    const Envelope second{.tag = kPeekTag, .flags = FI_CLAIM, .op = new_op()};
    peek_until_found(node, first);
    peek_until_found(node, second);
    node.recv_pattern(size, 2, second);
    node.recv_pattern(size, 1, first);
  });
}

SCENARIO(tagged, claim_truncated) {
  with_two_messages([](Node& node, size_t size) {
    const Envelope claim{.tag = kPeekTag, .flags = FI_CLAIM, .op = new_op()};
    peek_until_found(node, claim);
    const Buffer space = node.buffer(size - 3);
    CHECK_EQ(await_error(node.recv(space, claim), FI_ETRUNC).olen, 3);
    space.expect(1);
    node.recv_pattern(size, 2, {.tag = kPeekTag});
  });
}

SCENARIO(tagged, peek_and_discard) {
  with_two_messages([](Node& node, size_t size) {
    peek_until_found(node, {.tag = kPeekTag, .flags = FI_DISCARD});
    node.recv_pattern(size, 2, {.tag = kPeekTag});
  });
}

SCENARIO(tagged, claim_and_discard) {
  with_two_messages([](Node& node, size_t size) {
    Op* claim = new_op();
    peek_until_found(node, {.tag = kPeekTag, .flags = FI_CLAIM, .op = claim});
    const Buffer ignored = node.buffer(size);
    await(node.recv(ignored, {.tag = kPeekTag, .flags = FI_CLAIM | FI_DISCARD, .op = claim}));
    ignored.expect_blank();
    node.recv_pattern(size, 2, {.tag = kPeekTag});
  });
}

SCENARIO(tagged, missed_peek_is_not_queued) {
  Node node({.caps = FI_TAGGED});
  for (const uint64_t flags : std::array<uint64_t, 3>{0, FI_CLAIM, FI_DISCARD}) {
    expect_peek_misses(node, {.ignore = ~uint64_t{0}, .flags = flags});
  }
  meet();
  node.round_trip();
}

SCENARIO(tagged, peek_reports_source_and_data, .sides = {3}) {
  Node node({.caps = FI_TAGGED | FI_DIRECTED_RECV | FI_SOURCE, .cq_data = 4});
  if (rank() != 0) return node.send_pattern(8, rank(), {.flags = FI_REMOTE_CQ_DATA, .data = 40U + rank()});
  for (const int sender : {2, 1}) {
    const Completion found = peek_until_found(node, {.peer = node.addresses[sender]});
    CHECK_EQ(found.source, node.addresses[sender]);
    CHECK_BITS(found.flags, FI_REMOTE_CQ_DATA);
    CHECK_EQ(found.data, 40 + sender);
    node.recv_pattern(8, sender, {.peer = node.addresses[sender]});
  }
}

SCENARIO(tagged, discard_completes_a_matching_sender) {
  Node node({.caps = FI_TAGGED, .tx_flags = FI_MATCH_COMPLETE});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    if (rank() == 0) node.send_pattern(size, 1);
    if (rank() == 1) peek_until_found(node, {.flags = FI_DISCARD});
  }
}

// fi_rdm_tagged_peek reads a miss into an entry that holds whatever was on its stack.
SCENARIO(promise, a_missed_peek_writes_no_error_data, .sides = {1}) {
  Node node({.caps = FI_TAGGED}, {.cq = cq_attr(FI_CQ_FORMAT_TAGGED)});
  node.recv(Buffer(), {.flags = FI_PEEK});
  until([&] { return fi_cq_read(node.cq, nullptr, 0) == -FI_EAVAIL; }, "the miss");
  const Buffer bystander = node.buffer(64);
  fi_cq_err_entry entry{.err_data = bystander.data, .err_data_size = bystander.size};
  CHECK_RETURNS(fi_cq_readerr(node.cq, &entry, 0), 1);
  CHECK_EQ(entry.err, FI_ENOMSG);
  bystander.expect_blank();
}

SCENARIO(tagged, discard_obeys_selective_completion, .sides = {1}) {
  Node node({.caps = FI_TAGGED, .order = FI_ORDER_SAS}, {.binding = FI_SELECTIVE_COMPLETION});
  // Once the second has been received, the first is waiting.
  for (const uint64_t tag : {1, 2}) await(node.send(node.filled(8, 1), {.tag = tag, .flags = FI_COMPLETION}));
  node.recv_pattern(8, 1, {.tag = 2, .flags = FI_COMPLETION});
  Op* discarded = node.recv(Buffer(), {.tag = 1, .flags = FI_PEEK | FI_DISCARD});
  await_error(node.recv(Buffer(), {.tag = 1, .flags = FI_PEEK}), FI_ENOMSG);
  CHECK(!discarded->completed());
}

}  // namespace
}  // namespace weft::check
