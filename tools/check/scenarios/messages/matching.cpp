// Which receive gets which message: tags, masks, sources and cancellation.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr uint64_t kAnyTag = ~uint64_t{0};

SCENARIO(tagged, out_of_order_tags, .connected = true) {
  Node node({.caps = FI_TAGGED});
  std::vector<Op*> sends;
  for (size_t i = 0; rank() == 0 && i < kTypicalSizes.size(); ++i) {
    sends.push_back(node.send(node.filled(kTypicalSizes.rbegin()[i], i), {.tag = i}));
  }
  for (size_t i = kTypicalSizes.size(); rank() == 1 && i-- > 0;) {
    CHECK_EQ(node.recv_pattern(kTypicalSizes.rbegin()[i], i, {.tag = i}).tag, i);
  }
  await_all(sends);
}

SCENARIO(tagged, every_bit_counts) {
  Node node({.caps = FI_TAGGED});
  const uint64_t format = node.info->ep_attr->mem_tag_format;
  const int bits = format == 0 ? 64 : 64 - __builtin_clzll(format);
  std::vector<Op*> receives;
  for (int bit = 0; rank() == 1 && bit < bits; ++bit) {
    receives.push_back(node.recv(node.buffer(64), {.tag = uint64_t{1} << bit}));
  }
  meet();
  for (int bit = bits - 1; bit >= 0; --bit) {
    if (rank() == 0) {
      node.send_pattern(bit, 0, {.tag = uint64_t{1} << bit});
    } else {
      const Completion done = await(receives[bit]);
      CHECK_EQ(done.tag, uint64_t{1} << bit);
      CHECK_EQ(done.len, bit);
    }
  }
}

SCENARIO(tagged, ignore_mask) {
  Node node({.caps = FI_TAGGED, .order = FI_ORDER_SAS});
  const std::array<uint64_t, 4> tags{0x110, 0x234, 0x120, 0x2ff};
  std::vector<Op*> sends;
  for (const uint64_t tag : tags) {
    if (rank() == 0) sends.push_back(node.send(node.filled(8, tag), {.tag = tag}));
  }
  settle();
  if (rank() == 0) return await_all(sends);
  // Ignored bits of the receive's own tag do not count either.
  CHECK_EQ(node.recv_pattern(8, 0x234, {.tag = 0x2aa, .ignore = 0xff}).tag, 0x234);
  CHECK_EQ(node.recv_pattern(8, 0x120, {.tag = 0x020, .ignore = 0xf00}).tag, 0x120);
  CHECK_EQ(node.recv_pattern(8, 0x110, {.tag = 0x999, .ignore = kAnyTag}).tag, 0x110);
  CHECK_EQ(node.recv_pattern(8, 0x2ff, {.tag = 0x2ff}).tag, 0x2ff);
}

// Every receive here fits every message, so each message must take the oldest that is left.
void oldest_receive_wins(Node& node, const std::vector<Envelope>& receives) {
  std::vector<Op*> ops;
  for (const Envelope& envelope : receives) {
    if (rank() == 1) ops.push_back(node.recv(node.buffer(receives.size()), envelope));
  }
  meet();
  for (size_t i = 0; i < receives.size(); ++i) {
    if (rank() == 0) node.send_pattern(i, 0, {.tag = 0x12});
    if (rank() == 1) CHECK_EQ(await(ops[i]).len, i);
  }
}

SCENARIO(tagged, oldest_receive_wins_across_masks) {
  Node node({.caps = FI_TAGGED, .order = FI_ORDER_SAS});
  oldest_receive_wins(node, {{.tag = 0x10, .ignore = 0xf},
                             {.tag = 0x12},
                             {.ignore = kAnyTag},
                             {.tag = 0x12},
                             {.tag = 0x02, .ignore = 0xf0},
                             {.tag = 0x10, .ignore = 0xf}});
}

MESSAGE_SCENARIO(oldest_receive_wins_across_sources) {
  Node node({.caps = FI_DIRECTED_RECV, .order = FI_ORDER_SAS});
  const Envelope anyone{.tag = 0x12};
  const Envelope directed{.tag = 0x12, .peer = node.peer};
  oldest_receive_wins(node, {anyone, directed, anyone, directed, directed, anyone});
}

SCENARIO(tagged, apart_from_plain_messages) {
  Node node({.caps = FI_TAGGED | FI_MSG});
  const Buffer plain = rank() == 0 ? node.filled(20, 1) : node.buffer(20);
  Op* plain_op = new_op();
  if (rank() == 0) {
    POST(fi_send(node.ep, plain.data, plain.size, plain.desc, node.peer, plain_op));
    node.send_pattern(10, 2);
  } else {
    CHECK_EQ(node.recv_pattern(10, 2, {.ignore = kAnyTag}).flags & (FI_MSG | FI_TAGGED), FI_TAGGED);
    POST(fi_recv(node.ep, plain.data, plain.size, plain.desc, FI_ADDR_UNSPEC, plain_op));
  }
  CHECK_EQ(await(plain_op).flags & (FI_MSG | FI_TAGGED), FI_MSG);
  plain.expect(1);
}

// The message that is wanted first comes last, behind many that nobody has asked for yet.
SCENARIO(tagged, many_unexpected) {
  constexpr uint64_t kMessages = 1000;
  Node node({.caps = FI_TAGGED});
  const Buffer small = node.buffer(8);
  REQUIRE(node.info->tx_attr->inject_size >= small.size);
  for (uint64_t i = 0; i < kMessages; ++i) {
    if (rank() == 0) {
      small.fill(i);
      node.inject(small, {.tag = i});
    } else {
      await(node.recv(small, {.tag = kMessages - 1 - i}));
      small.expect(kMessages - 1 - i);
    }
  }
}

void receive_by_source(uint64_t caps) {
  Node node({.caps = caps});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    // Side 1's message comes first and must pass over the receive that is posted for side 2's.
    const Buffer space = node.buffer(size);
    Op* op = nullptr;
    if (rank() == 0) op = node.recv(space, {.peer = node.addresses[2]});
    meet();
    if (rank() == 1) op = node.send(node.filled(size, 1));
    settle();
    if (rank() == 2) op = node.send(node.filled(size, 2));
    await(op);
    if (rank() != 0) continue;
    space.expect(2);
    node.recv_pattern(size, 1, {.peer = node.addresses[1]});
  }
}

MESSAGE_SCENARIO(directed_receive, .sides = {3}) { receive_by_source(FI_DIRECTED_RECV); }

SCENARIO(tagged, directed_for_tags_alone, .sides = {3}) {
  receive_by_source(FI_TAGGED | FI_TAGGED_DIRECTED_RECV);
}

MESSAGE_SCENARIO(source, .sides = {4}) {
  Node node({.caps = FI_SOURCE});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    if (rank() != 0) node.send_pattern(size + rank(), rank());
    for (int i = 1; rank() == 0 && i < side_count(); ++i) {
      const Buffer space = node.buffer(size + side_count());
      const Completion done = await(node.recv(space));
      const size_t sender = done.len - size;
      CHECK_EQ(done.source, node.addresses.at(sender));
      space.first(done.len).expect(sender);
    }
    meet();
  }
}

MESSAGE_SCENARIO(sender_inserted_after_its_message) {
  Node node({.caps = FI_DIRECTED_RECV | FI_SOURCE}, {.introduced = false});
  const std::string other = share_bytes(name_of(&node.ep->fid)).at(Node::peer_rank());
  Op* sent = rank() == 0 ? node.send(node.filled(100, 1), {.peer = node.insert(node.av, other)}) : nullptr;
  settle();
  if (rank() == 0) {
    await(sent);
    return;
  }
  const fi_addr_t sender = node.insert(node.av, other);
  CHECK_EQ(node.recv_pattern(100, 1, {.peer = sender}).source, sender);
}

MESSAGE_SCENARIO(cancel, .connected = true) {
  Node node;
  if (rank() == 0) {
    meet();
    node.send_pattern(8, 1);
    return;
  }
  const Buffer withdrawn = node.buffer(8);
  const Buffer kept = node.buffer(8);
  Op* cancelled = node.recv(withdrawn);
  Op* received = node.recv(kept);
  POST(fi_cancel(&node.ep->fid, cancelled));
  CHECK_BITS(await_error(cancelled, FI_ECANCELED).flags, FI_RECV | node.message_kind());
  meet();
  await(received);
  kept.expect(1);
  withdrawn.expect_blank();
}

MESSAGE_SCENARIO(cancel_takes_one_of_two) {
  Node node;
  Op* shared = new_op();
  REQUIRE((node.info->mode & (FI_CONTEXT | FI_CONTEXT2)) == 0);
  if (rank() == 1) {
    node.recv(node.buffer(8), {.op = shared});
    node.recv(node.buffer(8), {.op = shared});
    POST(fi_cancel(&node.ep->fid, shared));
    await_error(shared, FI_ECANCELED);
  }
  meet();
  await(rank() == 0 ? node.send(node.filled(8, 1)) : shared);
}

// Whichever wins, there is one completion and the message is not lost.
MESSAGE_SCENARIO(cancel_races_with_arrival) {
  Node node;
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Buffer space = node.buffer(size);
    Op* op = rank() == 0 ? node.send(node.filled(size, 1)) : node.recv(space);
    meet();
    if (rank() == 1) static_cast<void>(fi_cancel(&node.ep->fid, op));
    const int error = await_any(op).err;
    if (rank() == 1 && error == FI_ECANCELED) {
      node.recv_pattern(size, 1);
    } else {
      CHECK_EQ(error, 0);
      if (rank() == 1) space.expect(1);
    }
  }
}

}  // namespace
}  // namespace weft::check
