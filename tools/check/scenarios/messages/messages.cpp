// Carrying a message: sizes, vectors, inject, remote data, truncation and order.
#include <algorithm>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr uint64_t kOwnTag = 0x51;

void every_size(bool receive_first) {
  Node node;
  const std::vector<size_t> sizes = boundary_sizes();
  const Buffer memory = node.buffer(sizes.back() + 64);
  // A batch is under way at once. Odd offsets keep the buffers unaligned.
  for (size_t next = 0; next < sizes.size();) {
    const size_t first = next;
    std::vector<Buffer> batch;
    for (size_t used = 1; next < sizes.size() && batch.size() < 32 && used + sizes[next] < memory.size;
         ++next) {
      batch.push_back(memory.slice(used, sizes[next] + 1));
      used += sizes[next] + 1;
    }
    std::vector<Op*> ops;
    if (rank() == 0 && receive_first) meet();
    if (rank() == 1 && !receive_first) settle();
    for (const Buffer& slot : batch) {
      const Envelope envelope{.tag = first + ops.size()};
      rank() == 0 ? slot.fill(slot.size) : slot.blank();
      ops.push_back(rank() == 0 ? node.send(slot.first(slot.size - 1), envelope) : node.recv(slot, envelope));
    }
    if (rank() == 1 && receive_first) meet();
    if (rank() == 0 && !receive_first) settle();

    for (size_t i = 0; i < batch.size(); ++i) {
      const size_t size = sizes[first + i];
      working_on_size(size);
      const Completion done = await(ops[i]);
      CHECK_BITS(done.flags, node.message_kind() | (rank() == 0 ? FI_SEND : FI_RECV));
      if (rank() == 0) continue;
      CHECK_EQ(done.len, size);
      batch[i].first(size).expect(size + 1);
      batch[i].from(size).expect_blank();
    }
  }
}

MESSAGE_SCENARIO(sizes_expected, .connected = true) { every_size(true); }

MESSAGE_SCENARIO(sizes_unexpected, .connected = true) { every_size(false); }

MESSAGE_SCENARIO(empty_without_a_buffer) {
  Node node;
  for (const bool as_vector : {false, true}) {
    if (rank() == 0) {
      await(as_vector ? node.send(Pieces{}) : node.send(Buffer{}));
    } else {
      CHECK_EQ(await(as_vector ? node.recv(Pieces{}) : node.recv(Buffer{})).len, 0);
    }
  }
}

MESSAGE_SCENARIO(vectors, .connected = true) {
  Node node;
  const bool tagged = node.message_kind() == FI_TAGGED;
  for (const size_t size : {size_t{1}, size_t{100}, size_t{5000}, 70 * kKiB, kLarge}) {
    working_on_size(size);
    Op* op = new_op();
    if (rank() == 0) {
      Pieces out = node.pieces(size, node.info->tx_attr->iov_limit);
      out.fill(size);
      POST(tagged ? fi_tsendv(node.ep, out.iov.data(), out.desc.data(), out.count(), node.peer, kOwnTag, op)
                  : fi_sendv(node.ep, out.iov.data(), out.desc.data(), out.count(), node.peer, op));
      await_all({op, node.send(out, {.tag = kOwnTag})});
    } else {
      const size_t limit = node.info->rx_attr->iov_limit;
      Pieces in = node.pieces(size, std::max<size_t>(limit - 1, 1));
      POST(tagged
               ? fi_trecvv(node.ep, in.iov.data(), in.desc.data(), in.count(), FI_ADDR_UNSPEC, kOwnTag, 0, op)
               : fi_recvv(node.ep, in.iov.data(), in.desc.data(), in.count(), FI_ADDR_UNSPEC, op));
      CHECK_EQ(await(op).len, size);
      in.expect(size);
      in = node.pieces(size, limit);
      CHECK_EQ(await(node.recv(in, {.tag = kOwnTag})).len, size);
      in.expect(size);
    }
  }
}

MESSAGE_SCENARIO(vector_array_is_not_kept) {
  Node node;
  Pieces posted = node.pieces(kLarge, std::min(node.info->tx_attr->iov_limit, node.info->rx_attr->iov_limit));
  const Pieces copy = posted;
  if (rank() == 0) copy.fill(1);
  Op* op = rank() == 0 ? node.send(posted) : node.recv(posted);
  std::fill(posted.iov.begin(), posted.iov.end(), iovec{});
  await(op);
  copy.expect(1);
}

MESSAGE_SCENARIO(inject, .connected = true) {
  Node node;
  const size_t limit = node.info->tx_attr->inject_size;
  REQUIRE(limit > 0);
  const Buffer reused = node.buffer(limit);
  for (const size_t size : {size_t{0}, size_t{1}, limit / 2, limit}) {
    working_on_size(size);
    if (rank() == 0) {
      reused.fill(1);
      node.inject(reused.first(size));
      reused.fill(2);
      Op* flagged = node.send(reused.first(size), {.flags = FI_INJECT});
      reused.blank();
      await(flagged);
    } else {
      node.recv_pattern(size, 1);
      node.recv_pattern(size, 2);
    }
  }
}

MESSAGE_SCENARIO(remote_cq_data, .connected = true) {
  Node node({.cq_data = 4});
  const uint64_t data = node.info->domain_attr->cq_data_size >= 8 ? 0xfedc'ba98'7654'3210 : 0xfedc'ba98;
  for (const size_t size : {size_t{0}, size_t{8}, size_t{12000}, kLarge}) {
    working_on_size(size);
    const bool injectable = size <= node.info->tx_attr->inject_size;
    if (rank() == 0) {
      const Buffer out = node.filled(size, size);
      Op* op = new_op();
      POST(node.message_kind() == FI_TAGGED
               ? fi_tsenddata(node.ep, out.data, size, out.desc, data, node.peer, 0, op)
               : fi_senddata(node.ep, out.data, size, out.desc, data, node.peer, op));
      await(op);
      await(node.send(out, {.flags = FI_REMOTE_CQ_DATA, .data = data + 1}));
      if (injectable) node.inject(out, {.flags = FI_REMOTE_CQ_DATA, .data = data + 2});
      await(node.send(whole(out), {.data = data}));
    } else {
      for (uint64_t i = 0; i < (injectable ? 3U : 2U); ++i) {
        const Completion done = node.recv_pattern(size, size);
        CHECK_BITS(done.flags, FI_RECV | FI_REMOTE_CQ_DATA);
        CHECK_EQ(done.data, data + i);
      }
      CHECK_EQ(node.recv_pattern(size, size).flags & FI_REMOTE_CQ_DATA, 0);
    }
  }
}

void truncate(bool receive_first) {
  Node node;
  for (const size_t size : kTypicalSizes) {
    for (const size_t room : {size_t{0}, size / 2, size - 1}) {
      working_on(fmt::format("{} bytes into {}", size, room));
      if (rank() == 0) {
        if (receive_first) meet();
        Op* sent = node.send(node.filled(size, room), {.tag = kOwnTag});
        if (!receive_first) settle();
        await_any(sent);  // whether the sender hears of it is the provider's choice
        continue;
      }
      const Buffer space = node.buffer(size);
      if (!receive_first) settle();
      Op* received = node.recv(space.first(room), {.tag = kOwnTag});
      if (receive_first) meet();
      const Completion error = await_error(received, FI_ETRUNC);
      CHECK_BITS(error.flags, FI_RECV | node.message_kind());
      CHECK_EQ(error.len, room);
      CHECK_EQ(error.olen, size - room);
      if (node.message_kind() == FI_TAGGED) CHECK_EQ(error.tag, kOwnTag);
      space.first(room).expect(room);
      space.from(room).expect_blank();
    }
  }
  node.round_trip();
}

MESSAGE_SCENARIO(truncate_expected) { truncate(true); }

MESSAGE_SCENARIO(truncate_unexpected) { truncate(false); }

// Later messages take quicker protocols than earlier ones, and must still match after them.
void keep_order(bool receive_first) {
  Node node({.order = FI_ORDER_SAS});
  const size_t inject_size = node.info->tx_attr->inject_size;
  std::vector<size_t> sizes;
  for (int lap = 0; lap < 3; ++lap) {
    sizes.insert(sizes.end(), {300 * kKiB, 0, 70 * kKiB, inject_size, 12000, 1, inject_size + 1, 3000, 8});
  }
  if (rank() == (receive_first ? 0 : 1)) settle();
  std::vector<Buffer> buffers;
  std::vector<Op*> ops;
  for (size_t i = 0; i < sizes.size(); ++i) {
    buffers.push_back(rank() == 0 ? node.filled(sizes[i], i) : node.buffer(sizes[0]));
    if (rank() == 0 && sizes[i] <= inject_size && i % 2 == 1) {
      node.inject(buffers[i]);
    } else {
      ops.push_back(rank() == 0 ? node.send(buffers[i]) : node.recv(buffers[i]));
    }
  }
  if (rank() == (receive_first ? 1 : 0)) settle();
  if (rank() == 0) return await_all(ops);
  for (size_t i = 0; i < sizes.size(); ++i) {
    working_on(fmt::format("message {}", i));
    CHECK_EQ(await(ops[i]).len, sizes[i]);
    buffers[i].first(sizes[i]).expect(i);
  }
}

MESSAGE_SCENARIO(order_expected, .connected = true) { keep_order(true); }

MESSAGE_SCENARIO(order_unexpected, .connected = true) { keep_order(false); }

MESSAGE_SCENARIO(flood_keeps_order, .connected = true) {
  constexpr uint64_t kMessages = 5000;
  Node node({.order = FI_ORDER_SAS});
  const Buffer number = node.buffer(sizeof(uint64_t));
  REQUIRE(node.info->tx_attr->inject_size >= number.size);
  for (uint64_t i = 0; i < kMessages; ++i) {
    if (rank() == 0) {
      number.put<uint64_t>(0, i);
      node.inject(number);
    } else {
      await(node.recv(number));
      CHECK_EQ(number.get<uint64_t>(), i);
    }
  }
}

// Both sides make first contact at the same moment, with more than any socket buffer holds.
MESSAGE_SCENARIO(both_ways_at_once, .connected = true) {
  Node node;
  const Buffer out = node.filled(8 * kMiB, rank());
  const Buffer in = node.buffer(out.size);
  meet();
  await_all({node.send(out), node.recv(in)});
  in.expect(Node::peer_rank());
}

MESSAGE_SCENARIO(to_self, .sides = {1}) {
  Node node;
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Buffer expected = node.buffer(size);
    await_all({node.recv(expected), node.send(node.filled(size, 1))});
    expected.expect(1);
    Op* sent = node.send(node.filled(size, 2));
    settle();
    node.recv_pattern(size, 2);
    await(sent);
  }
}

MESSAGE_SCENARIO(more_to_come) {
  constexpr size_t kBurst = 16;
  Node node({.order = FI_ORDER_SAS});
  std::vector<Op*> sends;
  for (size_t i = 0; i < kBurst; ++i) {
    const Envelope envelope{.flags = i + 1 < kBurst ? FI_MORE : 0};
    if (rank() == 0) sends.push_back(node.send(node.filled(100, i), envelope));
    if (rank() == 1) node.recv_pattern(100, i);
  }
  await_all(sends);
}

}  // namespace
}  // namespace weft::check
