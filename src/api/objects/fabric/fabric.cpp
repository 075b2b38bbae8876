#include "api/objects/fabric/fabric.h"

#include "api/objects/domain/domain.h"
#include "api/objects/endpoint/passive_endpoint.h"
#include "api/objects/events/event_queue.h"
#include "api/objects/events/wait_set.h"
#include "api/objects/open/open_fabric.h"

namespace weft {

fid_fabric* open_fabric(const Provider& provider, const fi_fabric_attr& attr, void* context) {
  return new Fabric(provider, attr, context);
}

Fabric::Fabric(const Provider& provider, const fi_fabric_attr& attr, void* context)
    : Object(FI_CLASS_FABRIC, context, provider.log), provider_(provider), open_(this, provider, attr) {
  static constinit fi_ops_fabric table{.size = sizeof table,
                                       .domain = Entry<&Fabric::open_domain>::call,
                                       .passive_ep = Entry<&Fabric::open_passive_endpoint>::call,
                                       .eq_open = Entry<&Fabric::open_event_queue>::call,
                                       .wait_open = Entry<&Fabric::open_wait_set>::call,
                                       .trywait = Entry<&Fabric::try_wait>::call,
                                       .domain2 = Entry<&Fabric::open_domain_with_flags>::call};
  ops = &table;
  api_version = attr.api_version;
}

int Fabric::open_domain(fi_info* info, fid_domain** domain, void* context) {
  return open_object<Domain>(domain, *this, copy_info(required(info, "info"), api_version), context);
}

int Fabric::open_domain_with_flags(fi_info* info, fid_domain** domain, uint64_t flags, void* context) {
  if (flags != 0) fail(FI_EBADFLAGS, "a domain takes no flags, but {:#x} was given", flags);
  return open_domain(info, domain, context);
}

int Fabric::open_passive_endpoint(fi_info* info, fid_pep** endpoint, void* context) {
  return open_object<PassiveEndpoint>(endpoint, *this, copy_info(required(info, "info"), api_version),
                                      context);
}

int Fabric::open_event_queue(fi_eq_attr* attr, fid_eq** queue, void* context) {
  return open_object<EventQueue>(queue, *this, required(attr, "attr"), context);
}

int Fabric::open_wait_set(fi_wait_attr* attr, fid_wait** set) {
  return open_object<WaitSet>(set, *this, required(attr, "attr"));
}

int Fabric::try_wait(struct fid** objects, int count) {
  if (count > 0) required(objects, "the list of objects");
  for (int i = 0; i < count; ++i) {
    Waitable& object = waitable_of(objects[i]);
    object.require_wait_object();
    if (!object.prepare_sleep()) return -FI_EAGAIN;
  }
  return 0;
}

}  // namespace weft
