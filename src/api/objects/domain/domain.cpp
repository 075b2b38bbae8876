#include "api/objects/domain/domain.h"

#include "api/objects/av/address_vector.h"
#include "api/objects/calls/posting.h"
#include "api/objects/completion/completion_queue_object.h"
#include "api/objects/completion/counter_object.h"
#include "api/objects/endpoint/endpoint_object.h"
#include "api/objects/endpoint/shared_contexts.h"
#include "api/objects/events/event_queue.h"
#include "api/objects/events/wait_set.h"
#include "api/objects/memory/region_object.h"

namespace weft {
namespace {

// FI_REG_MR, whose name draws a deprecation warning.
constexpr uint64_t kAsynchronousRegistration = uint64_t{1} << 59;

int region_mode_of(const fi_info& info, uint32_t api_version) {
  const int mode = info.domain_attr->mr_mode;
  if (mode == FI_MR_BASIC) return FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  return mode == FI_MR_SCALABLE || api_version < FI_VERSION(1, 5) ? 0 : mode;
}

}  // namespace

Domain::Domain(Fabric& fabric, InfoPtr info, void* context)
    : Object(FI_CLASS_DOMAIN, context, fabric.log()),
      WorkerMember(nullptr),
      fabric_(fabric),
      info_(std::move(info)),
      open_(this, fabric.provider(), *info_),
      region_mode_(region_mode_of(*info_, fabric.api_version)),
      deferred_work_(*this),
      // One thread at a time gains nothing from several workers, and would pay for several pollers.
      unified_(info_->domain_attr->threading == FI_THREAD_DOMAIN) {
  static constinit fi_ops_domain table{.size = sizeof table,
                                       .av_open = Entry<&Domain::open_address_vector>::call,
                                       .cq_open = Entry<&Domain::open_completion_queue>::call,
                                       .endpoint = Entry<&Domain::open_endpoint>::call,
                                       .scalable_ep = Entry<&Domain::open_scalable_endpoint>::call,
                                       .cntr_open = Entry<&Domain::open_counter>::call,
                                       .poll_open = Entry<&Domain::open_poll_set>::call,
                                       .stx_ctx = Entry<&Domain::open_shared_transmit>::call,
                                       .srx_ctx = Entry<&Domain::open_shared_receive>::call,
                                       .query_atomic = Entry<&Domain::query_atomic>::call,
                                       .query_collective = Entry<&Domain::query_collective>::call,
                                       .endpoint2 = Entry<&Domain::open_endpoint_with_flags>::call};
  ops = &table;
  mr = RegionObject::registration_calls();
}

Domain::~Domain() = default;

void Domain::unify(WorkerMember& member) {
  const std::lock_guard hold(mutex_);
  join(member);
  if (unified_.exchange(true)) return;
  for (EndpointObject* endpoint : endpoints_) join(*endpoint);
}

void Domain::add_endpoint(EndpointObject& endpoint) {
  const std::lock_guard hold(mutex_);
  if (unified_) join(endpoint);
  endpoints_.insert(&endpoint);
}

void Domain::remove_endpoint(EndpointObject& endpoint) noexcept {
  const std::lock_guard hold(mutex_);
  endpoints_.erase(&endpoint);
}

void Domain::for_each_endpoint(const std::function<void(EndpointObject&)>& visitor) {
  const std::lock_guard listing(mutex_);
  for (EndpointObject* endpoint : endpoints_) {
    const WorkerLock lock(*endpoint);
    if (endpoint->endpoint != nullptr) visitor(*endpoint);  // or else it is closing
  }
}

int Domain::bind(struct fid* other, uint64_t flags) {
  EventQueue* queue = EventQueue::try_from(other);
  if (queue == nullptr) fail(FI_EINVAL, "only an event queue can be bound to a domain");
  if (event_queue_) fail(FI_EINVAL, "the domain already has an event queue");
  event_queue_ = Use(*queue);
  registers_asynchronously_ = (flags & kAsynchronousRegistration) != 0;
  return 0;
}

int Domain::control(int command, void* argument) {
  switch (command) {
    case FI_MAP_RAW_MR:
      return map_raw_key(required(static_cast<struct fi_mr_map_raw*>(argument), "the control argument"));
    case FI_UNMAP_KEY: return 0;
    case FI_QUEUE_WORK:
      return deferred_work_.queue(required(static_cast<fi_deferred_work*>(argument), "the work"));
    case FI_CANCEL_WORK:
      return deferred_work_.cancel(required(static_cast<fi_deferred_work*>(argument), "the work"));
    case FI_FLUSH_WORK: return deferred_work_.flush(static_cast<fi_deferred_work*>(argument));
    default: return Object::control(command, argument);
  }
}

int Domain::open_address_vector(fi_av_attr* attr, fid_av** vector, void* context) {
  return open_object<AddressVector>(vector, *this, required(attr, "attr"), context);
}

int Domain::open_completion_queue(fi_cq_attr* attr, fid_cq** queue, void* context) {
  return open_object<CompletionQueueObject>(queue, *this, required(attr, "attr"), context);
}

int Domain::open_endpoint(fi_info* info, fid_ep** endpoint, void* context) {
  return open_object<EndpointObject>(endpoint, *this, copy_info(required(info, "info"), api_version()),
                                     FI_CLASS_EP, context);
}

int Domain::open_endpoint_with_flags(fi_info* info, fid_ep** endpoint, uint64_t flags, void* context) {
  if (flags != 0) fail(FI_EBADFLAGS, "an endpoint takes no flags, but {:#x} was given", flags);
  return open_endpoint(info, endpoint, context);
}

int Domain::open_scalable_endpoint(fi_info* info, fid_ep** endpoint, void* context) {
  return open_object<EndpointObject>(endpoint, *this, copy_info(required(info, "info"), api_version()),
                                     FI_CLASS_SEP, context);
}

int Domain::open_counter(fi_cntr_attr* attr, fid_cntr** counter, void* context) {
  return open_object<CounterObject>(counter, *this, required(attr, "attr"), context);
}

int Domain::open_poll_set(fi_poll_attr* attr, fid_poll** set) {
  return open_object<PollSet>(set, *this, attr != nullptr ? *attr : fi_poll_attr{});
}

int Domain::open_shared_transmit(fi_tx_attr* /*attr*/, fid_stx** shared, void* context) {
  return open_object<SharedTransmitContext>(shared, *this, context);
}

int Domain::open_shared_receive(fi_rx_attr* attr, fid_ep** shared, void* context) {
  return open_object<SharedReceiveContext>(shared, *this, attr != nullptr ? *attr : *info_->rx_attr, context);
}

int Domain::query_atomic(fi_datatype datatype, fi_op op, fi_atomic_attr* attr, uint64_t flags) {
  if ((flags & FI_TAGGED) != 0) fail(FI_EOPNOTSUPP, "atomics on tagged receive buffers are not offered");
  if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC) {
    fail(FI_EBADFLAGS, "an atomic query takes FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC or neither");
  }
  using arithmetic::Form;
  const Form form = flags == 0 ? Form::kPlain : flags == FI_FETCH_ATOMIC ? Form::kFetch : Form::kCompare;
  if (!arithmetic::supported(form, op, datatype)) return -FI_EOPNOTSUPP;
  if (attr != nullptr)
    *attr = {.count = most_atomic_elements(datatype), .size = arithmetic::element_size(datatype)};
  return 0;
}

}  // namespace weft
