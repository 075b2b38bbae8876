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

  Fabric(const Provider& provider, const fi_fabric_attr& attr, void* context);

  [[nodiscard]] const Provider& provider() const { return provider_; }
  ConnectionRequests& connection_requests() { return connection_requests_; }

 private:
  int open_domain(fi_info* info, fid_domain** domain, void* context);
  int open_domain_with_flags(fi_info* info, fid_domain** domain, uint64_t flags, void* context);
  int open_passive_endpoint(fi_info* info, fid_pep** endpoint, void* context);
  int open_event_queue(fi_eq_attr* attr, fid_eq** queue, void* context);
  int open_wait_set(fi_wait_attr* attr, fid_wait** set);
  int try_wait(struct fid** objects, int count);

  const Provider& provider_;
  OpenInstance open_;
  ConnectionRequests connection_requests_;
};

}  // namespace weft
