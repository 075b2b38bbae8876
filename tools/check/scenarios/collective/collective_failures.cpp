// Collectives that are called wrongly, or that lose a member.
#include "check/fixture/group_node.h"

namespace weft::check {
namespace {

SCENARIO(collective, refuses_bad_arguments) {
  GroupNode m;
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
  GroupNode m;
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
  GroupNode m;
  meet();
  if (m.me == 1) vanish();
  for (const size_t count : {size_t{1}, kWordCounts.back()}) {
    const int error = await_any(m.sum(m.input(count), m.output(count), m.world)).err;
    CHECK(error == FI_ECONNRESET || error == FI_ECONNREFUSED);
  }
  if (m.size == 2) return;
  const std::vector<fi_addr_t> survivors{0, 2, 3, 4, 5, 6, 7};
  m.expect_order(m.join(m.listed(survivors)), survivors);
}

SCENARIO(promise, collectives_fail_when_a_member_leaves, .sides = {3}) {
  GroupNode m;
  Op* op = new_op();
  if (m.me != 1) POST(fi_barrier(m.ep, m.world, op));
  meet();
  if (m.me != 1) return CHECK(await_any(op).err != 0);
  m.close(m.memberships.front());
  m.close(m.ep);
}

// Side 0 can neither send nor receive, yet lives on. Side 1's large message would wait for its CTS.
SCENARIO(promise, collectives_fail_when_a_member_cannot_send) {
  GroupNode m;
  if (m.me == 0) CHECK_OK(fi_av_remove(m.av, &m.addresses.at(1), 1, 0));
  for (const size_t count : {size_t{1}, size_t{1} << 18}) {
    const int error = await_any(m.sum(m.input(count), m.output(count), m.world)).err;
    CHECK(m.me == 0 ? error != 0 : error == FI_EREMOTEIO);
  }
}

}  // namespace
}  // namespace weft::check
