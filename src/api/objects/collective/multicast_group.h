#pragma once

#include <rdma/fi_cm.h>

#include "api/objects/endpoint/endpoint_object.h"

namespace weft {

// A datagram endpoint's membership of an IP multicast group.
class MulticastGroup final : public Object<MulticastGroup, fid_mc> {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_EP_CTRL;

  // As fi_join. It is complete on return, and the event queue is told so.
  MulticastGroup(EndpointObject& endpoint, const void* address, uint64_t flags, void* context);
  ~MulticastGroup();

 private:
  Use<EndpointObject> endpoint_;
};

}  // namespace weft
