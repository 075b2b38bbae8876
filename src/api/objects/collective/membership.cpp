#include "api/objects/collective/membership.h"

#include "api/objects/av/address_set.h"

namespace weft {

Membership::Membership(EndpointObject& endpoint, const fi_collective_addr& request, void* context)
    : Object(FI_CLASS_MC, context, endpoint.log()), endpoint_(endpoint) {
  // Any context may post to the group.
  endpoint.join_lanes();
  const WorkerLock lock(endpoint);
  collective::Runner& runner = endpoint.collectives();
  events_ = endpoint.event_queue();
  if (events_ == nullptr) fail(FI_ENOEQ, "an endpoint needs an event queue to join a group");
  const AddressSet& set = AddressSet::within(endpoint.address_vector()->table(), request.set);
  // To form a subgroup, programs have every member of the parent group call fi_join_collective.
  const bool has_parent = runner.find(request.coll_addr) != nullptr;
  if (!has_parent && request.coll_addr != AddressSet::kAddress && request.coll_addr != FI_ADDR_NOTAVAIL) {
    fail(FI_EINVAL, "{:#x} is the address of neither a set nor a group of this endpoint", request.coll_addr);
  }
  fi_addr = runner.join(endpoint.address_vector()->table(), {set.members(), set.key()}, has_parent, *this);
}

Membership::~Membership() {
  const WorkerLock lock(*endpoint_);
  endpoint_->collectives().leave(fi_addr);
  events_->forget(&fid);
}

void Membership::on_success(void* /*context*/, size_t /*size*/) noexcept {
  guarded(log(), FI_LOG_EQ, [&] {
    events_->post(FI_JOIN_COMPLETE, {&fid, fid.context});
    return 0;
  });
}

void Membership::on_failure(void* /*context*/, const Failure& cause) noexcept {
  log().warn(kSubsystem, "a group could not be joined: {}", cause.what());
  guarded(log(), FI_LOG_EQ, [&] {
    events_->post_error({&fid, fid.context}, cause);
    return 0;
  });
}

}  // namespace weft
