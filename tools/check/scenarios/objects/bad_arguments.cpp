// A mistaken call is refused and does no harm. The manual leaves some of these undefined; Weft does not.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

MESSAGE_SCENARIO(refuses_use_before_enable) {
  Node node(Wants{}, {.before_enable = [](Node& opening) {
              const Pieces memory = whole(opening.buffer(8));
              CHECK_RETURNS(opening.try_recv(memory, {.op = new_op()}), -FI_EOPBADSTATE);
              CHECK_RETURNS(opening.try_send(memory, {.peer = 0, .op = new_op()}), -FI_EOPBADSTATE);
            }});
  node.round_trip();
}

MESSAGE_SCENARIO(refuses_unknown_address) {
  Node node({.caps = FI_DIRECTED_RECV}, {.av = av_attr(FI_AV_TABLE)});
  const Pieces memory = whole(node.buffer(8));
  CHECK_REFUSED(node.try_send(memory, {.peer = 12345, .op = new_op()}));
  CHECK_REFUSED(node.try_send(memory, {.peer = FI_ADDR_NOTAVAIL, .op = new_op()}));
  CHECK_REFUSED(node.try_recv(memory, {.peer = 12345, .op = new_op()}));
  node.round_trip();
}

MESSAGE_SCENARIO(refuses_too_many_pieces) {
  Node node;
  CHECK_RETURNS(node.try_send(node.pieces(1000, node.info->tx_attr->iov_limit + 1), {.op = new_op()}),
                -FI_EINVAL);
  CHECK_RETURNS(node.try_recv(node.pieces(1000, node.info->rx_attr->iov_limit + 1), {.op = new_op()}),
                -FI_EINVAL);
  node.round_trip();
}

MESSAGE_SCENARIO(refuses_a_null_piece) {
  Node node;
  Pieces memory = node.pieces(1000, 2);
  memory.iov.back().iov_base = nullptr;
  CHECK_RETURNS(node.try_send(memory, {.op = new_op()}), -FI_EINVAL);
  CHECK_RETURNS(node.try_recv(memory, {.op = new_op()}), -FI_EINVAL);
  node.round_trip();
}

MESSAGE_SCENARIO(refuses_oversized_inject) {
  Node node;
  const Buffer out = node.buffer(node.info->tx_attr->inject_size + 1);
  CHECK_REFUSED(node.message_kind() == FI_TAGGED ? fi_tinject(node.ep, out.data, out.size, node.peer, 0)
                                                 : fi_inject(node.ep, out.data, out.size, node.peer));
  CHECK_REFUSED(node.try_send(whole(out), {.flags = FI_INJECT, .op = new_op()}));
  node.round_trip();
}

SCENARIO(tagged, refuses_a_claim_never_made) {
  Node node({.caps = FI_TAGGED});
  CHECK_REFUSED(node.try_recv(whole(node.buffer(8)), {.flags = FI_CLAIM, .op = new_op()}));
  CHECK_REFUSED(node.try_recv({}, {.flags = FI_PEEK | FI_CLAIM}));
  CHECK_REFUSED(node.try_recv({}, {.flags = FI_DISCARD, .op = new_op()}));
  node.round_trip();
}

SCENARIO(cq, refuses_bad_attributes, .sides = {1}) {
  Domain domain({.caps = FI_MSG});
  fid_cq* cq = nullptr;
  fi_cq_attr attr = cq_attr(static_cast<fi_cq_format>(FI_CQ_FORMAT_TAGGED + 1));
  CHECK_REFUSED(fi_cq_open(domain.domain, &attr, &cq, nullptr));
  attr = cq_attr(FI_CQ_FORMAT_MSG, FI_WAIT_SET);
  CHECK_REFUSED(fi_cq_open(domain.domain, &attr, &cq, nullptr));
}

SCENARIO(cq, refuses_to_block_without_a_wait_object, .sides = {1}) {
  Node node({.caps = FI_MSG});
  fi_cq_tagged_entry entry{};
  int descriptor = -1;
  CHECK_REFUSED(fi_cq_sread(node.cq, &entry, 1, nullptr, 1));
  CHECK_REFUSED(fi_control(&node.cq->fid, FI_GETWAIT, &descriptor));
}

SCENARIO(endpoint, refuses_foreign_objects, .sides = {1}) {
  Domain ours({.caps = FI_MSG});
  Domain theirs({.caps = FI_MSG});
  fid_ep* ep = ours.open_endpoint(nullptr, nullptr);
  CHECK_REFUSED(fi_ep_bind(ep, &theirs.open_raw_cq({})->fid, kBothWays));
  CHECK_REFUSED(fi_ep_bind(ep, &theirs.open_av()->fid, 0));
  CHECK_REFUSED(fi_ep_bind(ep, &ours.fabric->fid, 0));
}

}  // namespace
}  // namespace weft::check
