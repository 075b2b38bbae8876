#include "api/objects/open/domain_calls.h"

#include "api/objects/av/address_vector.h"
#include "api/objects/calls/atomic_calls.h"
#include "api/objects/calls/collective_calls.h"
#include "api/objects/calls/deferred_work.h"
#include "api/objects/completion/completion_queue_object.h"
#include "api/objects/completion/counter_object.h"
#include "api/objects/completion/poll_set.h"
#include "api/objects/endpoint/attributes.h"
#include "api/objects/endpoint/endpoint_object.h"
#include "api/objects/endpoint/shared_contexts.h"
#include "api/objects/memory/region_object.h"
#include "api/objects/open/endpoint_calls.h"

namespace weft {
namespace {

int control_domain(Domain& domain, int command, void* argument) {
  switch (command) {
    case FI_MAP_RAW_MR:
      return map_raw_key(required(static_cast<struct fi_mr_map_raw*>(argument), "the control argument"));
    case FI_UNMAP_KEY: return 0;
    case FI_QUEUE_WORK:
      return queue_work(domain, required(static_cast<fi_deferred_work*>(argument), "the work"));
    case FI_CANCEL_WORK:
      return cancel_work(domain, required(static_cast<fi_deferred_work*>(argument), "the work"));
    case FI_FLUSH_WORK: return flush_work(domain, static_cast<fi_deferred_work*>(argument));
    default: fail(FI_ENOSYS, "a domain does not have control command {}", command);
  }
}

int open_address_vector(Domain& domain, fi_av_attr* attr, fid_av** vector, void* context) {
  return open_object<AddressVector>(vector, domain, required(attr, "attr"), context);
}

int open_completion_queue(Domain& domain, fi_cq_attr* attr, fid_cq** queue, void* context) {
  return open_object<CompletionQueueObject>(queue, domain, required(attr, "attr"), context);
}

int open_endpoint(Domain& domain, fi_info* info, fid_ep** endpoint, void* context) {
  return open_handle<EndpointObject>(
      endpoint, domain, copy_info(required(info, "info"), domain.api_version()), FI_CLASS_EP, context);
}

int open_endpoint_with_flags(Domain& domain, fi_info* info, fid_ep** endpoint, uint64_t flags,
                             void* context) {
  if (flags != 0) fail(FI_EBADFLAGS, "an endpoint takes no flags, but {:#x} was given", flags);
  return open_endpoint(domain, info, endpoint, context);
}

int open_scalable_endpoint(Domain& domain, fi_info* info, fid_ep** endpoint, void* context) {
  return open_handle<EndpointObject>(
      endpoint, domain, copy_info(required(info, "info"), domain.api_version()), FI_CLASS_SEP, context);
}

int open_counter(Domain& domain, fi_cntr_attr* attr, fid_cntr** counter, void* context) {
  return open_object<CounterObject>(counter, domain, required(attr, "attr"), context);
}

int open_poll_set(Domain& domain, fi_poll_attr* attr, fid_poll** set) {
  return open_object<PollSet>(set, domain, attr != nullptr ? *attr : fi_poll_attr{});
}

int open_shared_transmit(Domain& domain, fi_tx_attr* attr, fid_stx** shared, void* context) {
  if (attr != nullptr) check_attributes(*attr);
  return open_object<SharedTransmitContext>(shared, domain, context);
}

int open_shared_receive(Domain& domain, fi_rx_attr* attr, fid_ep** shared, void* context) {
  if (attr != nullptr) check_attributes(*attr);
  return open_handle<SharedReceiveContext>(shared, domain, attr != nullptr ? *attr : *domain.info().rx_attr,
                                           context);
}

constinit WithXpuSlot<fi_ops_domain> object_calls({.av_open = Entry<open_address_vector>::call,
                                                   .cq_open = Entry<open_completion_queue>::call,
                                                   .endpoint = Entry<open_endpoint>::call,
                                                   .scalable_ep = Entry<open_scalable_endpoint>::call,
                                                   .cntr_open = Entry<open_counter>::call,
                                                   .poll_open = Entry<open_poll_set>::call,
                                                   .stx_ctx = Entry<open_shared_transmit>::call,
                                                   .srx_ctx = Entry<open_shared_receive>::call,
                                                   .query_atomic = Entry<query_atomic>::call,
                                                   .query_collective = Entry<query_collective>::call,
                                                   .endpoint2 = Entry<open_endpoint_with_flags>::call});

}  // namespace

constinit const Domain::Calls domain_calls{&object_calls, &registration_calls, control_domain};

}  // namespace weft
