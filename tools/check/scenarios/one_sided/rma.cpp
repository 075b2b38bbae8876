// Remote reads and writes.
#include <algorithm>
#include <utility>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

SCENARIO(rma, sizes, .connected = true) {
  Node node({.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});
  const std::vector<size_t> sizes = boundary_sizes();
  const Window window = node.window(sizes.back() + 2);
  if (rank() == 1) return;
  const Buffer out = node.buffer(sizes.back());
  const Buffer back = node.buffer(window.local.size);
  const Remote& to = window.remote;
  // Sizes grow, so the bytes on either side of each write are still blank.
  for (const size_t size : sizes) {
    working_on_size(size);
    out.first(size).fill(size);
    Op* op = new_op();
    POST(fi_write(node.ep, out.data, size, out.desc, to.peer, to.addr + 1, to.key, op));
    CHECK_BITS(await(op).flags, FI_RMA | FI_WRITE);
    POST(fi_read(node.ep, back.data, size + 2, back.desc, to.peer, to.addr, to.key, op));
    CHECK_BITS(await(op).flags, FI_RMA | FI_READ);
    back.first(1).expect_blank();
    back.slice(1, size).expect(size);
    back.slice(1 + size, 1).expect_blank();
  }
  await(node.read(back.first(0), to));
}

SCENARIO(rma, local_vectors) {
  Node node({.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Window window = node.window(size);
    const Remote& to = window.remote;
    Pieces out = node.pieces(size, node.info->tx_attr->iov_limit);
    Pieces back = node.pieces(size, std::max<size_t>(out.count() - 1, 1));
    out.fill(rank());
    Op* op = new_op();
    POST(fi_writev(node.ep, out.iov.data(), out.desc.data(), out.count(), to.peer, to.addr, to.key, op));
    await(op);
    POST(fi_readv(node.ep, back.iov.data(), back.desc.data(), back.count(), to.peer, to.addr, to.key, op));
    await(op);
    back.expect(rank());
    meet();
    window.local.expect(Node::peer_rank());
  }
}

SCENARIO(rma, remote_vectors) {
  Node node({.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE});
  const size_t count = node.info->tx_attr->rma_iov_limit;
  REQUIRE(count > 1);
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    std::vector<Window> windows;
    std::vector<fi_rma_iov> targets;
    for (size_t i = 0; i < count; ++i) {
      windows.push_back(node.window(size));
      targets.push_back({windows[i].remote.addr, size, windows[i].remote.key});
    }
    const auto transfer = [&](decltype(&fi_writemsg) call, Pieces& local, uint64_t flags) {
      Op* op = new_op();
      const fi_msg_rma message{
          local.iov.data(), local.desc.data(), local.count(), node.peer, targets.data(), count, op, 0};
      POST(call(node.ep, &message, flags));
      await(op);
    };
    Pieces out = node.pieces(count * size, node.info->tx_attr->iov_limit);
    Pieces back = node.pieces(count * size, 1);
    out.fill(1);
    transfer(fi_writemsg, out, FI_DELIVERY_COMPLETE);
    transfer(fi_readmsg, back, 0);
    back.expect(1);
    meet();
    for (size_t i = 0; i < count; ++i) windows[i].local.expect(1, i * size);
  }
}

SCENARIO(rma, inject, .connected = true) {
  Node node({.caps = FI_RMA, .order = FI_ORDER_RMA_RAW});
  const size_t size = std::min(node.info->tx_attr->inject_size, node.info->ep_attr->max_order_raw_size);
  REQUIRE(size > 0);
  const Window window = node.window(2 * size);
  const Buffer reused = node.filled(size, 1);
  POST(fi_inject_write(node.ep, reused.data, size, node.peer, window.remote.addr, window.remote.key));
  reused.fill(2);
  Op* flagged = node.write(reused, window.remote + size, FI_INJECT);
  reused.blank();
  for (const uint64_t half : {0, 1}) {
    await(node.read(reused, window.remote + half * size));
    reused.expect(1 + half);
  }
  await(flagged);
}

// With FI_RX_CQ_DATA in force the write uses up a receive; otherwise that receive is left for a message.
void write_with_data(uint64_t tolerated_mode, bool shared_context) {
  constexpr uint64_t kData = 0xabcd'1234;
  fid_ep* receiver = nullptr;
  const auto hints = [&](fi_info& wanted) {
    wanted.mode |= tolerated_mode;
    if (shared_context) wanted.ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
  };
  const auto bind_context = [&](Node& opening) {
    if (!shared_context) return;
    REQUIRE_OK(fi_srx_context(opening.domain, opening.info->rx_attr, &receiver, nullptr));
    CHECK_OK(fi_ep_bind(opening.ep, &opening.own(receiver)->fid, 0));
  };
  Node node({.caps = FI_MSG | FI_RMA, .cq_data = 4, .hints = hints}, {.before_enable = bind_context});
  const bool uses_receive = ((node.info->mode | node.info->rx_attr->mode) & FI_RX_CQ_DATA) != 0;

  for (const size_t size : {size_t{0}, size_t{8}, size_t{9}, size_t{12000}, kLarge}) {
    working_on_size(size);
    const Window window = node.window(size + 1);
    const Remote& to = window.remote;
    const Buffer out = node.filled(size, 1);
    Op* op = rank() == 1 ? node.recv(node.buffer(8), {.ep = receiver}) : new_op();
    meet();
    if (rank() == 1) {
      const Completion event = await(uses_receive ? op : unsolicited());
      CHECK_BITS(event.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
      CHECK_EQ(event.op_context, uses_receive ? op : nullptr);
      CHECK_EQ(event.data, kData + size);
      CHECK_EQ(event.len, size);
      window.local.first(size).expect(1);
      if (!uses_receive) await(op);
      continue;
    }
    if (size == 8) {
      POST(fi_inject_writedata(node.ep, out.data, size, kData + size, to.peer, to.addr, to.key));
    } else if (size == 9) {
      await(node.write(out, to, FI_REMOTE_CQ_DATA, kData + size));
    } else {
      POST(fi_writedata(node.ep, out.data, size, out.desc, kData + size, to.peer, to.addr, to.key, op));
      await(op);
    }
    if (!uses_receive) node.send_pattern(8, 1);
  }
}

SCENARIO(rma, remote_cq_data, .connected = true) { write_with_data(0, false); }

SCENARIO(rma, remote_cq_data_may_use_a_receive) { write_with_data(FI_RX_CQ_DATA, false); }

SCENARIO(rma, remote_cq_data_on_shared_context, .connected = true) { write_with_data(FI_RX_CQ_DATA, true); }

SCENARIO(rma, completion_levels) {
  Node node({.caps = FI_RMA, .tx_flags = FI_MATCH_COMPLETE});
  for (const uint64_t level :
       {FI_INJECT_COMPLETE, FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE}) {
    for (const size_t size : kTypicalSizes) {
      working_on(fmt::format("{} bytes at level {:#x}", size, level));
      const Window window = node.window(size);
      const Buffer out = node.filled(size, 1);
      await(node.write(out, window.remote, level));
      out.blank();
      if (level == FI_INJECT_COMPLETE || level == FI_TRANSMIT_COMPLETE) {
        await(node.write(out.first(0), window.remote, FI_FENCE | FI_DELIVERY_COMPLETE));
      }
      meet();
      window.local.expect(1);
    }
  }
}

// Runs `body` at side 0 for each size at which the provider promises the order.
void in_order(uint64_t order, size_t fi_ep_attr::*limit,
              const std::function<void(Node&, Remote, size_t)>& body) {
  Node node({.caps = FI_RMA, .order = order});
  REQUIRE(node.info->ep_attr->*limit >= kTypicalSizes[0]);
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Window window = node.window(size);
    window.local.fill(1);
    meet();
    if (rank() == 0 && size <= node.info->ep_attr->*limit) body(node, window.remote, size);
  }
}

SCENARIO(rma, read_after_write, .connected = true) {
  in_order(FI_ORDER_RMA_RAW, &fi_ep_attr::max_order_raw_size, [](Node& node, Remote remote, size_t size) {
    const Buffer last = node.buffer(8);
    await_all({node.write(node.filled(size, 2), remote), node.read(last, remote + (size - 8))});
    last.expect(2, size - 8);
  });
}

SCENARIO(rma, write_after_write) {
  in_order(FI_ORDER_RMA_WAW, &fi_ep_attr::max_order_waw_size, [](Node& node, Remote remote, size_t size) {
    const Buffer last = node.filled(8, 3);
    await_all({node.write(node.filled(size, 2), remote, FI_DELIVERY_COMPLETE),
               node.write(last, remote + (size - 8), FI_DELIVERY_COMPLETE)});
    last.blank();
    await(node.read(last, remote + (size - 8)));
    last.expect(3);
  });
}

SCENARIO(rma, write_after_read) {
  in_order(FI_ORDER_RMA_WAR, &fi_ep_attr::max_order_war_size, [](Node& node, Remote remote, size_t size) {
    const Buffer before = node.buffer(size);
    await_all({node.read(before, remote), node.write(node.filled(8, 2), remote + (size - 8))});
    before.expect(1);
  });
}

void message_announces_write(uint64_t caps, uint64_t order, uint64_t send_flags) {
  Node node({.caps = FI_MSG | FI_RMA | caps, .order = order});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Window window = node.window(size);
    if (rank() == 0) {
      await_all({node.write(node.filled(size, 1), window.remote),
                 node.send(node.filled(8, 2), {.flags = send_flags})});
    } else {
      node.recv_pattern(8, 2);
      window.local.expect(1);
    }
  }
}

SCENARIO(rma, send_after_write) { message_announces_write(0, FI_ORDER_SAW, 0); }

SCENARIO(rma, fenced_send) { message_announces_write(FI_FENCE, 0, FI_FENCE); }

// The write's source is what the read fetches, so it must not even be looked at until the read is done.
SCENARIO(rma, fence_waits_for_a_read) {
  Node node({.caps = FI_RMA | FI_FENCE});
  const Window window = node.window(2 * kLarge);
  window.local.first(kLarge).fill(1);
  meet();
  const Buffer relay = node.buffer(kLarge);
  await_all({node.read(relay, window.remote),
             node.write(relay, window.remote + kLarge, FI_FENCE | FI_DELIVERY_COMPLETE)});
  meet();
  window.local.from(kLarge).expect(1);
}

SCENARIO(rma, many_at_once) {
  constexpr size_t kCount = 500;
  constexpr size_t kEach = 1000;
  Node node({.caps = FI_RMA});
  const Window window = node.window(kCount * kEach);
  const Buffer memory = node.filled(kCount * kEach, rank());
  std::vector<Op*> ops;
  for (size_t at = 0; at < memory.size; at += kEach) {
    ops.push_back(node.write(memory.slice(at, kEach), window.remote + at, FI_DELIVERY_COMPLETE));
  }
  await_all(std::exchange(ops, {}));
  memory.blank();
  for (size_t at = 0; at < memory.size; at += kEach)
    ops.push_back(node.read(memory.slice(at, kEach), window.remote + at));
  await_all(ops);
  memory.expect(rank());
}

SCENARIO(rma, to_self, .sides = {1}) {
  Node node({.caps = FI_RMA});
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Window window = node.window(size);
    await(node.write(node.filled(size, 1), window.remote, FI_DELIVERY_COMPLETE));
    const Buffer back = node.buffer(size);
    await(node.read(back, window.remote));
    back.expect(1);
    window.local.expect(1);
  }
}

// The target raises the version and then changes the data. Whoever sees new data must then see the new
// version.
// The progress thread may be serving a read of it, which is the point.
[[gnu::noinline]] __attribute__((no_sanitize("thread"))) void increment_while_it_is_read(void* word) {
  __atomic_add_fetch(static_cast<uint64_t*>(word), 1, __ATOMIC_SEQ_CST);
}

SCENARIO(rma, a_short_read_stays_behind_a_long_one) {
  constexpr size_t kSize = 32 * kMiB;
  Node node({.caps = FI_RMA | FI_MSG, .order = FI_ORDER_RAR});
  node.round_trip();
  const Buffer region = node.host_buffer(kSize);
  const Remote remote = node.trade(node.register_memory(region, kRemoteAccess), node.base_of(region));
  if (rank() == 1) {
    Op* finished = node.recv(node.buffer(8));
    const auto write_next_version = [&] {
      for (const size_t offset : {size_t{0}, kSize - 8}) increment_while_it_is_read(region.data + offset);
      return finished->completed();
    };
    std::memset(region.data, 0, kSize);
    meet();
    until(write_next_version, "the reads");
    await(finished);
    return;
  }
  const Buffer data = node.buffer(kSize);
  const Buffer version = node.buffer(8);
  meet();
  await_all({node.read(data, remote), node.read(version, remote)});
  CHECK(version.get<uint64_t>() >= data.slice(kSize - 8, 8).get<uint64_t>());
  node.send_pattern(8, 1);
}

}  // namespace
}  // namespace weft::check
