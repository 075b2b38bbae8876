// Programs that open more than one endpoint in a domain.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

SCENARIO(progress, only_the_initiators_queue_is_read, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_RMA, .threading = FI_THREAD_SAFE});
  REQUIRE(!node.needs(FI_MR_ENDPOINT));
  fid_ep* other = node.open_endpoint(node.open_raw_cq(cq_attr(FI_CQ_FORMAT_TAGGED)), node.av);
  node.enable(other);
  const fi_addr_t target = node.insert(node.av, name_of(&other->fid));
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Buffer memory = node.buffer(size);
    const Remote remote{target, node.base_of(memory), fi_mr_key(node.register_memory(memory, kRemoteAccess))};
    await(node.write(node.filled(size, size), remote, FI_DELIVERY_COMPLETE));
    const Buffer copy = node.buffer(size);
    await(node.read(copy, remote));
    copy.expect(size);
  }
}

SCENARIO(cq, failed_inject_has_the_endpoints_context, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_RMA});
  const Remote past_the_end = node.window(8).remote + 8;
  Op* context = new_op();
  fid_ep* ep = nullptr;
  CHECK_OK(fi_endpoint(node.domain, node.info.get(), &ep, context));
  node.bind(node.own(ep), &node.cq->fid, kBothWays);
  node.bind(ep, &node.av->fid);
  node.enable(ep);
  const uint64_t word = 1;
  POST(fi_inject_write(ep, &word, sizeof word, past_the_end.peer, past_the_end.addr, past_the_end.key));
  await_error(context, FI_EACCES);
}

}  // namespace
}  // namespace weft::check
