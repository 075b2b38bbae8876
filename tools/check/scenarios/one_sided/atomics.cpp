// The atomic calls, their limits, and atomicity itself.
#include <algorithm>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr size_t kWord = sizeof(uint64_t);

Wants atomics(uint64_t order = 0) {
  return {.caps = FI_ATOMIC, .order = order, .tx_flags = FI_DELIVERY_COMPLETE};
}

Buffer words(Node& node, size_t count, uint64_t first, uint64_t step = 1) {
  const Buffer memory = node.buffer(count * kWord);
  for (size_t i = 0; i < count; ++i) memory.put<uint64_t>(i, first + i * step);
  return memory;
}

void expect_words(Buffer memory, uint64_t first, uint64_t step = 1, Where where = Where()) {
  for (size_t i = 0; i < memory.size / kWord; ++i)
    check_equal(memory.get<uint64_t>(i), first + i * step, "a word", where);
}

Window zeroed_window(Node& node, size_t size) {
  const Window window = node.window(size);
  window.local.store(std::string(size, 0));
  meet();
  return window;
}

Op* fetch(const Node& node, fi_op op, Buffer operand, Buffer result, Remote to) {
  Op* context = new_op();
  POST(fi_fetch_atomic(node.ep, operand.data, operand.size / kWord, operand.desc, result.data, result.desc,
                       to.peer, to.addr, to.key, FI_UINT64, op, context));
  return context;
}

// An array of words as a vector, split if the provider takes more than one piece.
struct Split {
  Split(const Node& node, Buffer memory, size_t head)
      : count(std::min<size_t>(node.info->tx_attr->iov_limit, 2)), desc{memory.desc, memory.desc} {
    if (count == 1) head = memory.size / kWord;
    ioc = {{{memory.data, head}, {memory.data + head * kWord, memory.size / kWord - head}}};
  }

  size_t count;
  std::array<void*, 2> desc;
  std::array<fi_ioc, 2> ioc{};
};

SCENARIO(atomic, vector_calls, .connected = true) {
  constexpr size_t kCount = 5;
  Node node(atomics());
  const Window window = zeroed_window(node, kCount * kWord);
  const Remote& to = window.remote;
  const Buffer fetched = node.buffer(kCount * kWord);
  Split operand(node, words(node, kCount, 1), 1);
  Split compare(node, words(node, kCount, 2, 2), 2);
  Split result(node, fetched, 3);
  Op* op = new_op();

  POST(fi_atomicv(node.ep, operand.ioc.data(), operand.desc.data(), operand.count, to.peer, to.addr, to.key,
                  FI_UINT64, FI_SUM, op));
  await(op);
  POST(fi_fetch_atomicv(node.ep, operand.ioc.data(), operand.desc.data(), operand.count, result.ioc.data(),
                        result.desc.data(), result.count, to.peer, to.addr, to.key, FI_UINT64, FI_SUM, op));
  await(op);
  expect_words(fetched, 1);
  POST(fi_compare_atomicv(node.ep, operand.ioc.data(), operand.desc.data(), operand.count, compare.ioc.data(),
                          compare.desc.data(), compare.count, result.ioc.data(), result.desc.data(),
                          result.count, to.peer, to.addr, to.key, FI_UINT64, FI_CSWAP, op));
  await(op);
  expect_words(fetched, 2, 2);
  meet();
  expect_words(window.local, 1);
}

SCENARIO(atomic, message_calls) {
  constexpr size_t kCount = 6;
  Node node(atomics());
  REQUIRE(node.info->tx_attr->rma_iov_limit > 1);
  const Window head = zeroed_window(node, 4 * kWord);
  const Window tail = zeroed_window(node, 2 * kWord);
  const std::array<fi_rma_ioc, 2> targets{
      {{head.remote.addr, 4, head.remote.key}, {tail.remote.addr, 2, tail.remote.key}}};
  const Buffer fetched = node.buffer(kCount * kWord);
  Split operand(node, words(node, kCount, 1), 1);
  Split compare(node, words(node, kCount, 2, 2), 2);
  Split result(node, fetched, 3);
  Op* op = new_op();
  fi_msg_atomic message{operand.ioc.data(),
                        operand.desc.data(),
                        operand.count,
                        node.peer,
                        targets.data(),
                        2,
                        FI_UINT64,
                        FI_SUM,
                        op,
                        0};

  POST(fi_atomicmsg(node.ep, &message, FI_DELIVERY_COMPLETE));
  await(op);
  POST(fi_fetch_atomicmsg(node.ep, &message, result.ioc.data(), result.desc.data(), result.count, 0));
  await(op);
  expect_words(fetched, 1);
  message.op = FI_CSWAP;
  POST(fi_compare_atomicmsg(node.ep, &message, compare.ioc.data(), compare.desc.data(), compare.count,
                            result.ioc.data(), result.desc.data(), result.count, 0));
  await(op);
  expect_words(fetched, 2, 2);
  meet();
  expect_words(head.local, 1);
  expect_words(tail.local, 5);
}

// Adding and doubling do not commute, so the result shows the order.
SCENARIO(atomic, injected_and_in_order) {
  Node node(atomics(FI_ORDER_ATOMIC_WAW | FI_ORDER_ATOMIC_RAW));
  const Remote to = zeroed_window(node, kWord).remote;
  uint64_t expected = 0;
  for (uint64_t i = 0; i < 50; ++i) {
    uint64_t operand = i;
    POST(fi_inject_atomic(node.ep, &operand, 1, to.peer, to.addr, to.key, FI_UINT64, FI_SUM));
    operand = 2;
    POST(fi_inject_atomic(node.ep, &operand, 1, to.peer, to.addr, to.key, FI_UINT64, FI_PROD));
    expected = (expected + i) * 2;
  }
  const Buffer result = node.buffer(kWord);
  await(fetch(node, FI_ATOMIC_READ, result, result, to));
  expect_words(result, expected);
}

SCENARIO(atomic, longest_array) {
  Node node(atomics());
  size_t count = 0;
  CHECK_OK(fi_fetch_atomicvalid(node.ep, FI_UINT64, FI_SUM, &count));
  count = std::min(count, kMiB);
  const Window window = zeroed_window(node, count * kWord);
  const Buffer result = node.buffer(count * kWord);
  for (const uint64_t lap : {0, 1}) {
    await(fetch(node, FI_SUM, words(node, count, 0), result, window.remote));
    expect_words(result, 0, lap);
  }
  meet();
  expect_words(window.local, 0, 2);
}

SCENARIO(atomic, refuses_what_it_cannot_do) {
  Node node(atomics());
  size_t count = 0;
  fi_atomic_attr attr{};
  CHECK_REFUSED(fi_atomicvalid(node.ep, FI_DOUBLE, FI_BOR, &count));
  CHECK_REFUSED(fi_atomicvalid(node.ep, FI_UINT64, FI_ATOMIC_READ, &count));
  CHECK_REFUSED(fi_fetch_atomicvalid(node.ep, FI_UINT64, FI_CSWAP, &count));
  CHECK_REFUSED(fi_compare_atomicvalid(node.ep, FI_UINT64, FI_SUM, &count));
  CHECK_REFUSED(fi_query_atomic(node.domain, FI_UINT64, FI_SUM, &attr, FI_FETCH_ATOMIC | FI_COMPARE_ATOMIC));

  CHECK_OK(fi_atomicvalid(node.ep, FI_UINT64, FI_SUM, &count));
  REQUIRE(count <= kMiB);
  const Window window = node.window((count + 1) * kWord);
  const Remote& to = window.remote;
  const Buffer operand = words(node, count + 1, 1);
  const auto attempt = [&](size_t elements, fi_datatype type, fi_op op) {
    return fi_atomic(node.ep, operand.data, elements, operand.desc, to.peer, to.addr, to.key, type, op,
                     new_op());
  };
  CHECK_RETURNS(attempt(1, FI_DOUBLE, FI_BOR), -FI_EOPNOTSUPP);
  CHECK_RETURNS(attempt(count + 1, FI_UINT64, FI_SUM), -FI_EMSGSIZE);
  settle();
  window.local.expect_blank();
}

SCENARIO(atomic, refuses_wrong_key_range_or_right) {
  Node node(atomics());
  const Window open = zeroed_window(node, 2 * kWord);
  const Window read_only = node.window(2 * kWord, FI_REMOTE_READ);
  const Window write_only = node.window(2 * kWord, FI_REMOTE_WRITE);
  const Remote wrong_key{node.peer, open.remote.addr, open.remote.key ^ 0x5a5a'0000};
  const Buffer result = node.buffer(2 * kWord);
  for (const Remote& target : {wrong_key, open.remote + kWord, read_only.remote, write_only.remote}) {
    CHECK(await_any(fetch(node, FI_SUM, words(node, 2, 1), result, target)).err != 0);
    result.expect_blank();
  }
  await(fetch(node, FI_SUM, words(node, 2, 1), result, open.remote));
  expect_words(result, 0, 0);
  meet();
  read_only.local.expect_blank();
  write_only.local.expect_blank();
}

// Every side, the target too, draws tickets from one word. No ticket may be drawn twice.
SCENARIO(atomic, tickets_are_unique, .sides = {4}) {
  constexpr size_t kDraws = 200;
  // Where a provider has both, this brings some sides in by the network and some by shared memory.
  const auto choose_path = [](Node& opening) {
    const bool permitted = rank() % 2 == 0;
    static_cast<void>(fi_setopt(&opening.ep->fid, FI_OPT_ENDPOINT, FI_OPT_SHARED_MEMORY_PERMITTED, &permitted,
                                sizeof permitted));
  };
  const bool has_network = find_offer(atomics())->ep_attr->protocol != FI_PROTO_SHM;
  Node node(atomics(), has_network ? Setup{.before_enable = choose_path} : Setup{});
  const Window window = zeroed_window(node, kWord);
  Remote dispenser = share(window.remote).at(1);
  dispenser.peer = node.addresses[0];
  const Buffer one = words(node, 1, 1);
  const Buffer drawn = node.buffer(kDraws * kWord);
  std::vector<Op*> ops;
  for (size_t i = 0; i < kDraws; ++i)
    ops.push_back(fetch(node, FI_SUM, one, drawn.from(i * kWord), dispenser));
  await_all(ops);

  std::vector<int> draws(kDraws * side_count());
  for (const auto& tickets : share(drawn.get<std::array<uint64_t, kDraws>>())) {
    for (const uint64_t ticket : tickets) CHECK_EQ(++draws.at(ticket), 1);
  }
}

// One memory behind two domains with a progress thread each, so that updates really do coincide.
SCENARIO(atomic, across_domains_of_one_target, .sides = {3}) {
  constexpr int kLaps = 300;
  constexpr size_t kCount = 16;
  struct Sums {
    std::array<uint64_t, kCount> narrow;
    std::array<__uint128_t, kCount> wide;
  };
  Wants wants = atomics();
  wants.progress = FI_PROGRESS_AUTO;
  Node first(wants);
  Node second(wants);
  const Window window = zeroed_window(first, sizeof(Sums));
  const Remote through_second =
      second.trade(second.register_memory(window.local, kRemoteAccess), second.base_of(window.local));

  Node& node = rank() == 1 ? first : second;
  const Remote to = rank() == 1 ? window.remote : through_second;
  const Buffer ones = node.buffer(sizeof(Sums));
  Sums each{};
  each.narrow.fill(1);
  each.wide.fill(1);
  ones.put(0, each);
  std::vector<Op*> ops;
  const auto add = [&](size_t offset, fi_datatype type) {
    ops.push_back(new_op());
    POST(fi_atomic(node.ep, ones.data + offset, kCount, ones.desc, to.peer, to.addr + offset, to.key, type,
                   FI_SUM, ops.back()));
  };
  size_t limit = 0;
  REQUIRE_OK(fi_atomicvalid(node.ep, FI_UINT128, FI_SUM, &limit));
  for (int lap = 0; rank() != 0 && lap < kLaps; ++lap) {
    add(offsetof(Sums, narrow), FI_UINT64);
    add(offsetof(Sums, wide), FI_UINT128);
  }
  await_all(ops);
  meet_idle();
  meet();
  for (size_t i = 0; rank() == 0 && i < kCount; ++i) {
    CHECK_EQ(window.local.get<Sums>().narrow.at(i), 2 * kLaps);
    CHECK(window.local.get<Sums>().wide.at(i) == 2 * kLaps);
  }
}

}  // namespace
}  // namespace weft::check
