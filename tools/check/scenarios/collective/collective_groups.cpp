// Address-vector sets, and the groups that are joined from them.
#include <algorithm>

#include "check/fixture/group_node.h"

namespace weft::check {
namespace {

SCENARIO(collective, flags_of_a_call_replace_the_defaults, .sides = {1}) {
  GroupNode node(0, FI_SELECTIVE_COMPLETION);
  uint64_t defaults = FI_TRANSMIT | FI_COMPLETION;
  REQUIRE_OK(fi_control(&node.ep->fid, FI_SETOPSFLAG, &defaults));
  Op* summed = node.sum(node.input(1), node.output(1), node.world);
  Op* barrier = new_op();
  POST(fi_barrier(node.ep, node.world, barrier));
  await(barrier);
  CHECK(!summed->completed());
}

// The order of a set is the order of its ranks, so an allgather shows what each set operation did.
SCENARIO(collective, subgroups, .sides = {5}) {
  GroupNode m;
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

SCENARIO(collective, groups_with_the_same_members, .sides = {3}) {
  GroupNode m;
  m.require_collective(FI_ALLREDUCE, FI_SUM);
  fid_av_set* set = m.range(0, 2);
  const std::array memberships{m.start_join(set, m.world), m.start_join(set, m.world)};
  await_event(m.eq, FI_JOIN_COMPLETE);
  await_event(m.eq, FI_JOIN_COMPLETE);
  const std::array inputs{m.input(2), m.input(9)};
  const std::array outputs{m.output(2), m.output(9)};
  std::vector<Op*> ops;
  for (const size_t which : {m.me % 2, 1 - m.me % 2}) {
    ops.push_back(m.sum(inputs.at(which), outputs.at(which), fi_mc_addr(memberships.at(which))));
  }
  await_all(ops);
  for (const Buffer& out : outputs) m.expect_sum(out);
}

SCENARIO(collective, subgroup_joined_by_all_of_its_parent, .sides = {3}) {
  GroupNode m;
  m.require_collective(FI_ALLGATHER);
  fid_mc* membership = m.start_join(m.listed({2, 0}), m.world);
  await_event(m.eq, FI_JOIN_COMPLETE);
  if (m.me != 1) m.expect_order(fi_mc_addr(membership), {2, 0});
  if (m.me == 1) CHECK_REFUSED(fi_barrier(m.ep, fi_mc_addr(membership), new_op()));
}

}  // namespace
}  // namespace weft::check
