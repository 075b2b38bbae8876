#include "api/objects/collective/multicast_group.h"

namespace weft {

MulticastGroup::MulticastGroup(EndpointObject& endpoint, const void* address, uint64_t flags, void* context)
    : Object(FI_CLASS_MC, context, endpoint.log()), endpoint_(endpoint) {
  constexpr uint64_t kBothWays = FI_SEND | FI_RECV;
  const WorkerLock lock(endpoint);
  PlainDatagrams& datagrams = endpoint.plain_datagrams();
  const uint64_t able = (endpoint.caps() & kBothWays) != 0 ? endpoint.caps() & kBothWays : kBothWays;
  if ((flags & ~able) != 0) {
    fail(FI_EBADFLAGS, "a join takes FI_SEND and FI_RECV, as far as the endpoint has those capabilities");
  }
  EventQueue* events = endpoint.event_queue();
  if (events == nullptr) fail(FI_ENOEQ, "joining a group needs an event queue");

  const uint64_t ways = flags != 0 ? flags : able;
  fi_addr =
      datagrams.join(endpoint.naming().decode_peer(address), (ways & FI_SEND) != 0, (ways & FI_RECV) != 0);
  try {
    events->post(FI_JOIN_COMPLETE, {&fid, context});
  } catch (const std::exception&) {
    datagrams.leave(fi_addr);
    throw;
  }
}

MulticastGroup::~MulticastGroup() {
  const WorkerLock lock(*endpoint_);
  endpoint_->plain_datagrams().leave(fi_addr);
  endpoint_->event_queue()->forget(&fid);
}

}  // namespace weft
