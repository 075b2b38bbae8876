// What each collective computes.
#include "check/fixture/group_node.h"
#include "check/fixture/reference_arithmetic.h"

namespace weft::check {
namespace {

constexpr std::array<int, 5> kGroupSizes{1, 2, 3, 5, 8};

// Runs `body` for each count, with a different root each time.
void for_each_count(GroupNode& m, fi_collective_op operation, fi_op op,
                    void (*body)(GroupNode&, size_t, size_t, Op*)) {
  m.require_collective(operation, op);
  for (size_t i = 0; i < kWordCounts.size(); ++i) {
    const size_t root = i * (m.size - 1) / 2;
    working_on(fmt::format("{} with {} words, root {}", fi_tostr(&operation, FI_TYPE_COLLECTIVE_OP),
                           kWordCounts.at(i), root));
    body(m, kWordCounts.at(i), root, new_op());
  }
}

void broadcast(GroupNode& m, size_t count, size_t root, Op* op) {
  const Buffer memory = m.me == root ? m.input(count) : m.output(count);
  POST(fi_broadcast(m.ep, memory.data, count, memory.desc, m.world, root, FI_UINT64, 0, op));
  await(op);
  expect_words(memory, [&](size_t i) { return input_word(root, i); });
}

void scatter(GroupNode& m, size_t count, size_t root, Op* op) {
  const Buffer in = m.me == root ? m.input(count * m.size) : Buffer{};
  const Buffer out = m.output(count);
  POST(fi_scatter(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, root, FI_UINT64, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return input_word(root, m.me * count + i); });
}

void gather(GroupNode& m, size_t count, size_t root, Op* op) {
  const Buffer in = m.input(count);
  const Buffer out = m.me == root ? m.output(count * m.size) : Buffer{};
  POST(fi_gather(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, root, FI_UINT64, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return input_word(i / count, i % count); });
}

void allgather(GroupNode& m, size_t count, size_t /*root*/, Op* op) {
  const Buffer in = m.input(count);
  const Buffer out = m.output(count * m.size);
  POST(fi_allgather(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return input_word(i / count, i % count); });
}

void alltoall(GroupNode& m, size_t count, size_t /*root*/, Op* op) {
  const Buffer in = m.input(count * m.size);
  const Buffer out = m.output(count * m.size);
  POST(fi_alltoall(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return input_word(i / count, m.me * count + i % count); });
}

void reduce(GroupNode& m, size_t count, size_t root, Op* op) {
  const Buffer in = m.input(count);
  const Buffer out = m.me == root ? m.output(count) : Buffer{};
  POST(fi_reduce(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, root, FI_UINT64, FI_SUM, 0, op));
  await(op);
  m.expect_sum(out);
  expect_words(in, [&](size_t i) { return input_word(m.me, i); });
}

void allreduce(GroupNode& m, size_t count, size_t /*root*/, Op* op) {
  const Buffer in = m.input(count);
  const Buffer out = m.output(count);
  POST(fi_allreduce(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, FI_SUM, 0, op));
  CHECK_BITS(await(op).flags, FI_COLLECTIVE);
  m.expect_sum(out);
  expect_words(in, [&](size_t i) { return input_word(m.me, i); });
}

void reduce_scatter(GroupNode& m, size_t count, size_t /*root*/, Op* op) {
  const Buffer in = m.input(count * m.size);
  const Buffer out = m.output(count);
  POST(fi_reduce_scatter(m.ep, in.data, count * m.size, in.desc, out.data, out.desc, m.world, FI_UINT64,
                         FI_SUM, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return summed_word(m.size, m.me * count + i); });
}

SCENARIO(collective, barrier, .sides = kGroupSizes) {
  GroupNode m;
  m.require_collective(FI_BARRIER);
  for (const size_t straggler : {size_t{0}, m.size - 1}) {
    Op* op = new_op();
    if (m.me != straggler) POST(fi_barrier(m.ep, m.world, op));
    settle();
    CHECK(!op->completed());
    meet();
    if (m.me == straggler) POST(fi_barrier2(m.ep, m.world, 0, op));
    await(op);
  }
}

SCENARIO(collective, spreading, .sides = kGroupSizes) {
  GroupNode m;
  for_each_count(m, FI_BROADCAST, FI_NOOP, broadcast);
  for_each_count(m, FI_SCATTER, FI_NOOP, scatter);
  for_each_count(m, FI_ALLGATHER, FI_NOOP, allgather);
  for_each_count(m, FI_GATHER, FI_NOOP, gather);
  for_each_count(m, FI_ALLTOALL, FI_NOOP, alltoall);
}

SCENARIO(collective, reducing, .sides = kGroupSizes) {
  GroupNode m;
  for_each_count(m, FI_ALLREDUCE, FI_SUM, allreduce);
  for_each_count(m, FI_REDUCE, FI_SUM, reduce);
  for_each_count(m, FI_REDUCE_SCATTER, FI_SUM, reduce_scatter);
}

SCENARIO(collective, every_reduction) {
  constexpr size_t kCount = Datatype::kSamples * Datatype::kSamples;
  GroupNode m;
  m.require_collective(FI_ALLREDUCE, FI_SUM);
  for (const Datatype& type : Datatype::all()) {
    const std::array inputs{m.host_buffer(kCount * type.size), m.host_buffer(kCount * type.size)};
    const Buffer out = m.buffer(kCount * type.size);
    for (const fi_op op :
         {FI_MIN, FI_MAX, FI_SUM, FI_PROD, FI_LOR, FI_LAND, FI_BOR, FI_BAND, FI_LXOR, FI_BXOR}) {
      working_on(fmt::format("operation {} on datatype {}", as_word(op), as_word(type.id)));
      fi_collective_attr attr{.op = op, .datatype = type.id};
      if (!type.allows(op) || fi_query_collective(m.domain, FI_ALLREDUCE, &attr, 0) != 0) continue;
      CHECK_EQ(attr.datatype_attr.size, type.size);
      for (size_t i = 0; i < kCount; ++i) {
        type.store_sample(i % Datatype::kSamples, inputs[0].data + i * type.size);
        type.store_sample(i / Datatype::kSamples, inputs[1].data + i * type.size);
      }
      Op* context = new_op();
      POST(fi_allreduce(m.ep, inputs[m.me].data, kCount, inputs[m.me].desc, out.data, out.desc, m.world,
                        type.id, op, 0, context));
      await(context);
      const std::string result = out.load();
      for (size_t at = 0; at < out.size; at += type.size) {
        type.apply(op, inputs[0].data + at, inputs[1].data + at, inputs[1].data + at);
        CHECK(type.equal(&result[at], inputs[0].data + at));
      }
    }
  }
}

// A receive that would take any message must not take a collective's.
SCENARIO(collective, several_at_once_beside_messages, .sides = {3}) {
  GroupNode m;
  m.require_collective(FI_ALLREDUCE, FI_SUM);
  const Buffer space = m.buffer(100);
  Op* received = m.recv(space);
  std::vector<Op*> ops;
  std::vector<Buffer> results;
  for (const size_t count : {20'000, 1, 500, 2, 20'000}) {
    ops.push_back(m.sum(m.input(count), results.emplace_back(m.output(count)), m.world));
  }
  await_all(ops);
  for (const Buffer& out : results) m.expect_sum(out);
  m.send_pattern(space.size, 1, {.peer = (m.me + 1) % m.size});
  await(received);
  space.expect(1);
}

SCENARIO(collective, in_place_injected_and_in_pieces, .sides = {3}) {
  GroupNode m;
  m.require_collective(FI_ALLREDUCE, FI_SUM);
  for (const size_t count : {size_t{37}, kWordCounts.back()}) {
    const Buffer both = m.input(count);
    await(m.sum(both, both, m.world));
    m.expect_sum(both);

    const Buffer in = m.input(count);
    const std::array outs{m.output(5), m.output(count - 5)};
    const std::array<fi_ioc, 2> from{{{in.data, 30}, {in.data + 30 * sizeof(uint64_t), count - 30}}};
    std::array<fi_ioc, 2> to{{{outs[0].data, 5}, {outs[1].data, count - 5}}};
    std::array from_descs{in.desc, in.desc};
    std::array to_descs{outs[0].desc, outs[1].desc};
    Op* op = new_op();
    const fi_msg_collective message{from.data(),  from_descs.data(), 2,      m.world, 0,
                                    FI_ALLREDUCE, FI_UINT64,         FI_SUM, op};
    POST(m.ep->collective->msg(m.ep, &message, to.data(), to_descs.data(), 2, 0));
    await(op);
    m.expect_sum(outs[0]);
    expect_words(outs[1], [&](size_t i) { return summed_word(m.size, i + 5); });
  }

  // Behind a barrier, so that it cannot start before its input is gone.
  const Buffer in = m.input(4);
  const Buffer out = m.output(4);
  Op* barrier = new_op();
  if (m.me != 0) meet();
  POST(fi_barrier(m.ep, m.world, barrier));
  Op* op = m.sum(in, out, m.world, FI_INJECT);
  in.blank();
  if (m.me == 0) meet();
  await_all({barrier, op});
  m.expect_sum(out);
}

SCENARIO(collective, triggered) {
  GroupNode m(FI_TRIGGER);
  fid_cntr* counter = m.open_counter();
  Op* op = new_op();
  op->provider_space.event_type = FI_TRIGGER_THRESHOLD;
  op->provider_space.trigger.threshold = {counter, 1};
  POST(fi_barrier2(m.ep, m.world, m.me == 0 ? FI_TRIGGER : 0, op));
  settle();
  CHECK(!op->completed());
  meet();
  CHECK_OK(fi_cntr_add(counter, 1));
  await(op);
}

SCENARIO(promise, collectives_go_on_without_calls, .sides = {5}) {
  GroupNode m;
  Op* op = new_op();
  POST(fi_barrier(m.ep, m.world, op));
  if (m.me == 0) {
    m.close(m.memberships.front());
    meet_idle();
  }
  await(op);
  if (m.me != 0) meet();
}

}  // namespace
}  // namespace weft::check
