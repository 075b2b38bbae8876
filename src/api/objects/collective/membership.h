#pragma once

#include <rdma/fi_collective.h>

#include "api/objects/endpoint/endpoint_object.h"

namespace weft {

// The fid_mc of fi_join_collective. It reports the end of the join to its endpoint's event queue.
class Membership final : public Object<Membership, fid_mc>, private Observer {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_EP_CTRL;

  Membership(EndpointObject& endpoint, const fi_collective_addr& request, void* context);
  virtual ~Membership();

 private:
  void on_success(void* context, size_t size) noexcept override;
  void on_failure(void* context, const Failure& cause) noexcept override;

  Use<EndpointObject> endpoint_;
  EventQueue* events_ = nullptr;
};

}  // namespace weft
