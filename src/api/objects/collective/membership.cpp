#include "api/objects/collective/membership.h"

#include "api/objects/av/address_set.h"
#include "api/objects/collective/multicast_group.h"

namespace weft {

Membership::Membership(EndpointObject& endpoint, const fi_collective_addr& request, void* context)
    : Object(FI_CLASS_MC, context, endpoint.log()), endpoint_(endpoint) {
  const WorkerLock lock(endpoint);
  collective::Runner& runner = endpoint.collectives();
  events_ = endpoint.event_queue();
  if (events_ == nullptr) fail(FI_ENOEQ, "an endpoint needs an event queue to join a group");
  const AddressSet& set = AddressSet::within(endpoint.address_vector(), request.set);
  // When a subgroup is carved out of a group, programs have all of that group make the call.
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

int EndpointObject::join_group(const void* address, uint64_t flags, fid_mc** result, void* context) {
  if ((flags & FI_COLLECTIVE) == 0)
    return open_object<MulticastGroup>(result, *this, address, flags, context);
  const auto& request = required(static_cast<const fi_collective_addr*>(address), "the address");
  return open_object<Membership>(result, *this, request, context);
}

collective::Runner& EndpointObject::collectives() {
  if (connected() || naming_.plain())
    fail(FI_EOPNOTSUPP, "only a reliable connectionless endpoint has collective operations");
  if (!collectives_) fail(FI_EOPBADSTATE, "the endpoint is not enabled");
  return *collectives_;
}

}  // namespace weft
