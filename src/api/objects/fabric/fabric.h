#pragma once

#include <rdma/fi_domain.h>

#include "api/objects/fabric/connection_request.h"
#include "api/objects/object.h"
#include "api/open_instances.h"
#include "api/provider_table.h"

namespace weft {

class Fabric final : public Object<Fabric, fid_fabric> {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_FABRIC;

  Fabric(const Provider& provider, const fi_fabric_attr& attr, fi_ops_fabric& calls, void* context)
      : Object(FI_CLASS_FABRIC, context, provider.log), provider_(provider), open_(this, provider, attr) {
    ops = &calls;
    api_version = attr.api_version;
  }

  [[nodiscard]] const Provider& provider() const { return provider_; }
  ConnectionRequests& connection_requests() { return connection_requests_; }

 private:
  const Provider& provider_;
  OpenInstance open_;
  ConnectionRequests connection_requests_;
};

}  // namespace weft
