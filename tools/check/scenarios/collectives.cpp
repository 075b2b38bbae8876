// Collectives over address-vector sets.
#include <rdma/fi_collective.h>

#include <algorithm>

#include "check/fixture/node.h"
#include "check/fixture/reference_arithmetic.h"

namespace weft::check {
namespace {

constexpr std::array<int, 5> kGroupSizes{1, 2, 3, 5, 8};
// In words: fewer than there are members, a small message, and large enough for any bandwidth algorithm.
constexpr std::array<size_t, 3> kCounts{1, 37, 20'011};
constexpr size_t kUint64Size = sizeof(uint64_t);

// Word i of a member's input. Sums of these are easy to predict.
uint64_t input_word(size_t member, size_t i) { return (member + 1) * 1'000'003 + i * (member + 7); }

uint64_t summed_word(size_t members, size_t i) {
  return members * (members + 1) / 2 * 1'000'003 + i * (members * (members - 1) / 2 + 7 * members);
}

template <class Expected>
void expect_words(Buffer memory, Expected expected, Where where = Where()) {
  for (size_t i = 0; i < memory.size / kUint64Size; ++i) {
    const uint64_t word = memory.at<uint64_t>(i);
    if (word != expected(i)) fail(fmt::format("word {} is {}, not {}", i, word, expected(i)), where);
  }
}

Setup with_event_queue() {
  return {.av = av_attr(FI_AV_TABLE), .before_enable = [](Node& node) {
            node.eq = node.open_eq();
            CHECK_OK(fi_ep_bind(node.ep, &node.eq->fid, 0));
          }};
}

struct Member : Node {
  explicit Member(uint64_t more_caps = 0)
      : Node({.caps = FI_MSG | FI_COLLECTIVE | more_caps}, with_event_queue()),
        world(join(range(0, size - 1))) {}

  fid_av_set* open_set(fi_av_set_attr attr) {
    fid_av_set* set = nullptr;
    CHECK_OK(fi_av_set(av, &attr, &set, nullptr));
    return own(set);
  }
  fid_av_set* range(fi_addr_t first, fi_addr_t last, uint64_t stride = 1) {
    return open_set({size, first, last, stride});
  }
  fid_av_set* listed(const std::vector<fi_addr_t>& members) {
    fid_av_set* set = open_set({size, FI_ADDR_NOTAVAIL, FI_ADDR_NOTAVAIL});
    for (const fi_addr_t member : members) CHECK_OK(fi_av_set_insert(set, member));
    return set;
  }

  fid_mc* start_join(fid_av_set* set, fi_addr_t parent, Op* context = new_op()) {
    fid_mc* group = nullptr;
    POST(fi_join_collective(ep, parent, set, 0, &group, context));
    return memberships.emplace_back(own(group));
  }

  // Only the set's members call this.
  fi_addr_t join(fid_av_set* set) {
    fi_addr_t address = FI_ADDR_NOTAVAIL;
    CHECK_OK(fi_av_set_addr(set, &address));
    Op* context = new_op();
    fid_mc* group = start_join(set, address, context);
    const Event joined = await_event(eq, FI_JOIN_COMPLETE);
    CHECK_EQ(joined.subject, &group->fid);
    CHECK_EQ(joined.context, context);
    return fi_mc_addr(group);
  }

  void require_collective(fi_collective_op operation, fi_op op = FI_NOOP) const {
    fi_collective_attr attr{.op = op, .datatype = operation == FI_BARRIER ? FI_VOID : FI_UINT64};
    REQUIRE_OK(fi_query_collective(domain, operation, &attr, 0));
    CHECK(attr.max_members >= size);
  }

  Buffer input(size_t count) {
    const Buffer memory = buffer(count * kUint64Size);
    for (size_t i = 0; i < count; ++i) memory.at<uint64_t>(i) = input_word(me, i);
    return memory;
  }
  Buffer output(size_t count) { return buffer(count * kUint64Size); }

  // The group's members, in its order, as an allgather finds them.
  void expect_order(fi_addr_t group, const std::vector<fi_addr_t>& members, Where where = Where()) {
    const Buffer in = input(1);
    const Buffer out = output(members.size());
    Op* op = new_op();
    POST(fi_allgather(ep, in.data, 1, in.desc, out.data, out.desc, group, FI_UINT64, 0, op));
    await(op, where);
    expect_words(
        out, [&](size_t i) { return input_word(members[i], 0); }, where);
  }

  const size_t me = rank();
  const size_t size = side_count();
  std::vector<fid_mc*> memberships;
  const fi_addr_t world;
};

// Runs `body` for each count, with a different root each time.
void for_each_count(Member& m, fi_collective_op operation, fi_op op,
                    void (*body)(Member&, size_t, size_t, Op*)) {
  m.require_collective(operation, op);
  for (size_t i = 0; i < kCounts.size(); ++i) {
    const size_t root = i * (m.size - 1) / 2;
    working_on(fmt::format("{} with {} words, root {}", fi_tostr(&operation, FI_TYPE_COLLECTIVE_OP),
                           kCounts.at(i), root));
    body(m, kCounts.at(i), root, new_op());
  }
}

void broadcast(Member& m, size_t count, size_t root, Op* op) {
  const Buffer memory = m.me == root ? m.input(count) : m.output(count);
  POST(fi_broadcast(m.ep, memory.data, count, memory.desc, m.world, root, FI_UINT64, 0, op));
  await(op);
  expect_words(memory, [&](size_t i) { return input_word(root, i); });
}

void scatter(Member& m, size_t count, size_t root, Op* op) {
  const Buffer in = m.me == root ? m.input(count * m.size) : Buffer{};
  const Buffer out = m.output(count);
  POST(fi_scatter(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, root, FI_UINT64, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return input_word(root, m.me * count + i); });
}

void gather(Member& m, size_t count, size_t root, Op* op) {
  const Buffer in = m.input(count);
  const Buffer out = m.me == root ? m.output(count * m.size) : Buffer{};
  POST(fi_gather(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, root, FI_UINT64, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return input_word(i / count, i % count); });
}

void allgather(Member& m, size_t count, size_t /*root*/, Op* op) {
  const Buffer in = m.input(count);
  const Buffer out = m.output(count * m.size);
  POST(fi_allgather(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return input_word(i / count, i % count); });
}

void alltoall(Member& m, size_t count, size_t /*root*/, Op* op) {
  const Buffer in = m.input(count * m.size);
  const Buffer out = m.output(count * m.size);
  POST(fi_alltoall(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return input_word(i / count, m.me * count + i % count); });
}

void reduce(Member& m, size_t count, size_t root, Op* op) {
  const Buffer in = m.input(count);
  const Buffer out = m.me == root ? m.output(count) : Buffer{};
  POST(fi_reduce(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, root, FI_UINT64, FI_SUM, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return summed_word(m.size, i); });
  expect_words(in, [&](size_t i) { return input_word(m.me, i); });
}

void allreduce(Member& m, size_t count, size_t /*root*/, Op* op) {
  const Buffer in = m.input(count);
  const Buffer out = m.output(count);
  POST(fi_allreduce(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, FI_SUM, 0, op));
  CHECK_BITS(await(op).flags, FI_COLLECTIVE);
  expect_words(out, [&](size_t i) { return summed_word(m.size, i); });
  expect_words(in, [&](size_t i) { return input_word(m.me, i); });
}

void reduce_scatter(Member& m, size_t count, size_t /*root*/, Op* op) {
  const Buffer in = m.input(count * m.size);
  const Buffer out = m.output(count);
  POST(fi_reduce_scatter(m.ep, in.data, count * m.size, in.desc, out.data, out.desc, m.world, FI_UINT64,
                         FI_SUM, 0, op));
  await(op);
  expect_words(out, [&](size_t i) { return summed_word(m.size, m.me * count + i); });
}

SCENARIO(collective, barrier, .sides = kGroupSizes) {
  Member m;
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
  Member m;
  for_each_count(m, FI_BROADCAST, FI_NOOP, broadcast);
  for_each_count(m, FI_SCATTER, FI_NOOP, scatter);
  for_each_count(m, FI_ALLGATHER, FI_NOOP, allgather);
  for_each_count(m, FI_GATHER, FI_NOOP, gather);
  for_each_count(m, FI_ALLTOALL, FI_NOOP, alltoall);
}

SCENARIO(collective, reducing, .sides = kGroupSizes) {
  Member m;
  for_each_count(m, FI_ALLREDUCE, FI_SUM, allreduce);
  for_each_count(m, FI_REDUCE, FI_SUM, reduce);
  for_each_count(m, FI_REDUCE_SCATTER, FI_SUM, reduce_scatter);
}

SCENARIO(collective, every_reduction) {
  constexpr size_t kCount = Datatype::kSamples * Datatype::kSamples;
  Member m;
  m.require_collective(FI_ALLREDUCE, FI_SUM);
  for (const Datatype& type : Datatype::all()) {
    const std::array inputs{m.buffer(kCount * type.size), m.buffer(kCount * type.size)};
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
      for (size_t at = 0; at < out.size; at += type.size) {
        type.apply(op, inputs[0].data + at, inputs[1].data + at, inputs[1].data + at);
        CHECK(type.equal(out.data + at, inputs[0].data + at));
      }
    }
  }
}

// A receive that would take any message must not take a collective's.
SCENARIO(collective, several_at_once_beside_messages, .sides = {3}) {
  Member m;
  m.require_collective(FI_ALLREDUCE, FI_SUM);
  const Buffer space = m.buffer(100);
  Op* received = m.recv(space);
  std::vector<Op*> ops;
  std::vector<Buffer> results;
  for (const size_t count : {20'000, 1, 500, 2, 20'000}) {
    const Buffer in = m.input(count);
    const Buffer out = results.emplace_back(m.output(count));
    ops.push_back(new_op());
    POST(fi_allreduce(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, FI_SUM, 0,
                      ops.back()));
  }
  await_all(ops);
  for (const Buffer& out : results) expect_words(out, [&](size_t i) { return summed_word(m.size, i); });
  m.send_pattern(space.size, 1, {.peer = (m.me + 1) % m.size});
  await(received);
  space.expect(1);
}

// The order of a set is the order of its ranks, so an allgather shows what each set operation did.
SCENARIO(collective, subgroups, .sides = {5}) {
  Member m;
  m.require_collective(FI_ALLGATHER);
  const auto expect_set = [&](fid_av_set* set, const std::vector<fi_addr_t>& members, Where where = Where()) {
    if (std::count(members.begin(), members.end(), m.me) != 0) m.expect_order(m.join(set), members, where);
    meet();
  };
  expect_set(m.range(0, 4, 2), {0, 2, 4});
  expect_set(m.open_set({0, FI_ADDR_NOTAVAIL, FI_ADDR_NOTAVAIL, 0, 0, nullptr, FI_UNIVERSE}),
             {0, 1, 2, 3, 4});

  fid_av_set* set = m.listed({3, 1});
  CHECK_OK(fi_av_set_union(set, m.listed({1, 4, 0})));
  expect_set(set, {3, 1, 4, 0});
  set = m.listed({4, 3, 2, 1});
  CHECK_OK(fi_av_set_intersect(set, m.listed({1, 0, 4, 2})));
  expect_set(set, {4, 2, 1});
  set = m.range(0, 4);
  CHECK_OK(fi_av_set_diff(set, m.listed({1})));
  CHECK_OK(fi_av_set_remove(set, 0));
  expect_set(set, {2, 3, 4});
  m.expect_order(m.world, {0, 1, 2, 3, 4});
}

SCENARIO(collective, in_place_injected_and_in_pieces, .sides = {3}) {
  Member m;
  m.require_collective(FI_ALLREDUCE, FI_SUM);
  const auto summed = [&](size_t i) { return summed_word(m.size, i); };
  Op* op = new_op();
  for (const size_t count : {size_t{37}, kCounts.back()}) {
    const Buffer both = m.input(count);
    POST(fi_allreduce(m.ep, both.data, count, both.desc, both.data, both.desc, m.world, FI_UINT64, FI_SUM, 0,
                      op));
    await(op);
    expect_words(both, summed);

    const Buffer in = m.input(count);
    const std::array outs{m.output(5), m.output(count - 5)};
    const std::array<fi_ioc, 2> from{{{in.data, 30}, {in.data + 30 * kUint64Size, count - 30}}};
    std::array<fi_ioc, 2> to{{{outs[0].data, 5}, {outs[1].data, count - 5}}};
    std::array from_descs{in.desc, in.desc};
    std::array to_descs{outs[0].desc, outs[1].desc};
    const fi_msg_collective message{from.data(),  from_descs.data(), 2,      m.world, 0,
                                    FI_ALLREDUCE, FI_UINT64,         FI_SUM, op};
    POST(m.ep->collective->msg(m.ep, &message, to.data(), to_descs.data(), 2, 0));
    await(op);
    expect_words(outs[0], summed);
    expect_words(outs[1], [&](size_t i) { return summed(i + 5); });
  }

  // Behind a barrier, so that it cannot start before its input is gone.
  const Buffer in = m.input(4);
  const Buffer out = m.output(4);
  Op* barrier = new_op();
  if (m.me != 0) meet();
  POST(fi_barrier(m.ep, m.world, barrier));
  POST(
      fi_allreduce(m.ep, in.data, 4, in.desc, out.data, out.desc, m.world, FI_UINT64, FI_SUM, FI_INJECT, op));
  in.blank();
  if (m.me == 0) meet();
  await_all({barrier, op});
  expect_words(out, summed);
}

SCENARIO(collective, groups_with_the_same_members, .sides = {3}) {
  Member m;
  m.require_collective(FI_ALLREDUCE, FI_SUM);
  fid_av_set* set = m.range(0, 2);
  const std::array memberships{m.start_join(set, m.world), m.start_join(set, m.world)};
  await_event(m.eq, FI_JOIN_COMPLETE);
  await_event(m.eq, FI_JOIN_COMPLETE);
  const std::array inputs{m.input(2), m.input(9)};
  const std::array outputs{m.output(2), m.output(9)};
  std::vector<Op*> ops;
  for (const size_t which : {m.me % 2, 1 - m.me % 2}) {
    const Buffer in = inputs.at(which);
    const Buffer out = outputs.at(which);
    ops.push_back(new_op());
    POST(fi_allreduce(m.ep, in.data, in.size / kUint64Size, in.desc, out.data, out.desc,
                      fi_mc_addr(memberships.at(which)), FI_UINT64, FI_SUM, 0, ops.back()));
  }
  await_all(ops);
  for (const Buffer& out : outputs) expect_words(out, [&](size_t i) { return summed_word(m.size, i); });
}

SCENARIO(collective, subgroup_joined_by_all_of_its_parent, .sides = {3}) {
  Member m;
  m.require_collective(FI_ALLGATHER);
  fid_mc* membership = m.start_join(m.listed({2, 0}), m.world);
  await_event(m.eq, FI_JOIN_COMPLETE);
  if (m.me != 1) m.expect_order(fi_mc_addr(membership), {2, 0});
  if (m.me == 1) CHECK_REFUSED(fi_barrier(m.ep, fi_mc_addr(membership), new_op()));
}

SCENARIO(collective, triggered) {
  Member m(FI_TRIGGER);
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

SCENARIO(collective, refuses_bad_arguments) {
  Member m;
  const Buffer in = m.input(1);
  const Buffer out = m.output(2);
  const auto allreduce = [&](void* input, size_t count, fi_addr_t group, fi_datatype type, fi_op op) {
    return fi_allreduce(m.ep, input, count, in.desc, out.data, out.desc, group, type, op, 0, nullptr);
  };
  CHECK_RETURNS(allreduce(in.data, 1, m.world, FI_DOUBLE, FI_BXOR), -FI_EOPNOTSUPP);
  CHECK_RETURNS(allreduce(in.data, 1, m.world, FI_VOID, FI_SUM), -FI_EOPNOTSUPP);
  CHECK_RETURNS(allreduce(in.data, SIZE_MAX / 4, m.world, FI_UINT64, FI_SUM), -FI_EMSGSIZE);
  CHECK_REFUSED(allreduce(nullptr, 1, m.world, FI_UINT64, FI_SUM));
  CHECK_REFUSED(allreduce(in.data, 1, m.peer, FI_UINT64, FI_SUM));
  CHECK_REFUSED(fi_broadcast(m.ep, in.data, 1, in.desc, m.world, 2, FI_UINT64, 0, nullptr));

  fid_av_set* others = m.listed({m.peer});
  CHECK_REFUSED(fi_av_set_insert(others, m.peer));
  CHECK_REFUSED(fi_av_set_insert(others, 2));
  CHECK_REFUSED(fi_av_set_remove(others, m.me));
  fid_mc* membership = nullptr;
  CHECK_REFUSED(fi_join_collective(m.ep, FI_ADDR_NOTAVAIL, others, 0, &membership, nullptr));

  // Its join cannot end, since only one side asks. It is still pending when the endpoint closes.
  if (m.me == 0) {
    membership = m.start_join(m.range(0, 1), m.world);
    CHECK_REFUSED(fi_barrier(m.ep, fi_mc_addr(membership), nullptr));
  }
  m.expect_order(m.world, {0, 1});
}

SCENARIO(promise, mismatched_collectives_fail_everywhere, .sides = {5}) {
  Member m;
  const Buffer in = m.input(2);
  const Buffer out = m.output(2);
  for (const auto& odd_call : {std::pair{2, FI_SUM}, {1, FI_MAX}}) {
    const size_t count = m.me == 3 ? odd_call.first : 1;
    const fi_op reduction = m.me == 3 ? odd_call.second : FI_SUM;
    Op* op = new_op();
    POST(fi_allreduce(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, reduction, 0,
                      op));
    await_error(op, FI_EINVAL);
  }
  m.start_join(m.me == 3 ? m.listed({4, 1, 2, 3, 0}) : m.range(0, 4), m.world);
  CHECK_EQ(await_any_event(m.eq).error, FI_EINVAL);
  m.expect_order(m.world, {0, 1, 2, 3, 4});
}

// Most of the survivors exchange nothing with the lost member.
SCENARIO(promise, collectives_fail_when_a_member_dies, .sides = {2, 8}) {
  Member m;
  meet();
  if (m.me == 1) vanish();
  for (const size_t count : {size_t{1}, kCounts.back()}) {
    const Buffer in = m.input(count);
    const Buffer out = m.output(count);
    Op* op = new_op();
    POST(fi_allreduce(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, FI_SUM, 0, op));
    const int error = await_any(op).err;
    CHECK(error == FI_ECONNRESET || error == FI_ECONNREFUSED);
  }
  if (m.size == 2) return;
  const std::vector<fi_addr_t> survivors{0, 2, 3, 4, 5, 6, 7};
  m.expect_order(m.join(m.listed(survivors)), survivors);
}

SCENARIO(promise, collectives_fail_when_a_member_leaves, .sides = {3}) {
  Member m;
  Op* op = new_op();
  if (m.me != 1) POST(fi_barrier(m.ep, m.world, op));
  meet();
  if (m.me != 1) return CHECK(await_any(op).err != 0);
  m.close(m.memberships.front());
  m.close(m.ep);
}

// Side 0 can neither send nor receive, yet lives on. Side 1's large message would wait to be fetched.
SCENARIO(promise, collectives_fail_when_a_member_cannot_send) {
  Member m;
  if (m.me == 0) CHECK_OK(fi_av_remove(m.av, &m.addresses.at(1), 1, 0));
  for (const size_t count : {size_t{1}, size_t{1} << 18}) {
    const Buffer in = m.input(count);
    const Buffer out = m.output(count);
    Op* op = new_op();
    POST(fi_allreduce(m.ep, in.data, count, in.desc, out.data, out.desc, m.world, FI_UINT64, FI_SUM, 0, op));
    const int error = await_any(op).err;
    CHECK(m.me == 0 ? error != 0 : error == FI_EREMOTEIO);
  }
}

SCENARIO(promise, collectives_go_on_without_calls, .sides = {5}) {
  Member m;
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
