#include "api/objects/endpoint/passive_endpoint.h"

#include "api/objects/endpoint/option_values.h"

namespace weft {
namespace {

InfoPtr for_connections(const Provider& provider, InfoPtr info) {
  if (!can_open(provider, FI_EP_MSG)) {
    fail(FI_ENOSYS, "the {} provider has no connected endpoints", provider.name);
  }
  info->ep_attr->type = FI_EP_MSG;
  return info;
}

}  // namespace

Bytes connection_data(const void* data, size_t size) {
  return bytes_at(data, data == nullptr ? 0 : std::min(size, limits::kConnectionDataSize));
}

PassiveEndpoint::PassiveEndpoint(Fabric& fabric, InfoPtr info, void* context)
    : Object(FI_CLASS_PEP, context, fabric.log()),
      WorkerMember(nullptr),
      fabric_(fabric),
      info_(for_connections(fabric.provider(), std::move(info))),
      naming_(fabric.provider(), *info_, *info_) {
  static constinit WithXpuSlot<fi_ops_ep> endpoint_calls(
      {.cancel = kUnsupported,
       .getopt = Entry<&PassiveEndpoint::get_option>::call,
       .setopt = [](struct fid*, int, int, const void*, size_t) { return -FI_ENOPROTOOPT; },
       .tx_ctx = kUnsupported,
       .rx_ctx = kUnsupported,
       .rx_size_left = kUnsupported,
       .tx_size_left = kUnsupported});
  static constinit fi_ops_cm connection_calls{.size = sizeof connection_calls,
                                              .setname = Entry<&PassiveEndpoint::set_name>::call,
                                              .getname = Entry<&PassiveEndpoint::get_name>::call,
                                              .getpeer = kUnsupported,
                                              .connect = kUnsupported,
                                              .listen = Entry<&PassiveEndpoint::listen>::call,
                                              .accept = kUnsupported,
                                              .reject = Entry<&PassiveEndpoint::reject>::call,
                                              .shutdown = kUnsupported,
                                              .join = kUnsupported};
  ops = &endpoint_calls;
  cm = &connection_calls;
}

PassiveEndpoint::~PassiveEndpoint() {
  {
    const WorkerLock lock(*this);
    naming_.release();
    listener_.reset();
  }
  if (!event_queue_) return;
  for (InfoPtr unread = event_queue_->forget(&fid); unread;) fi_close(pop_front(unread)->handle);
}

Address PassiveEndpoint::release_address() {
  const WorkerLock lock(*this);
  if (listener_) fail(FI_EOPBADSTATE, "a passive endpoint that listens cannot give its address away");
  return naming_.release();
}

int PassiveEndpoint::bind(struct fid* other, uint64_t /*flags*/) {
  EventQueue* queue = EventQueue::try_from(other);
  if (queue == nullptr) fail(FI_EINVAL, "only an event queue can be bound to a passive endpoint");
  const WorkerLock lock(*this);
  if (event_queue_) fail(FI_EINVAL, "the passive endpoint already has an event queue");
  event_queue_ = Use(*queue);
  return 0;
}

int PassiveEndpoint::control(int command, void* argument) {
  if (command != FI_BACKLOG) return Object::control(command, argument);
  // Connection requests are queued without limit, which covers any backlog.
  if (required(static_cast<int*>(argument), "the backlog") < 0)
    fail(FI_EINVAL, "a backlog cannot be negative");
  return 0;
}

int PassiveEndpoint::set_name(void* address, size_t size) {
  const WorkerLock lock(*this);
  if (listener_) fail(FI_EOPBADSTATE, "a passive endpoint that listens cannot change its address");
  naming_.set(lock.worker(), address, size);
  return 0;
}

int PassiveEndpoint::get_name(void* address, size_t* size) {
  const WorkerLock lock(*this);
  return naming_.get(lock.worker(), address, size);
}

int PassiveEndpoint::listen() {
  const WorkerLock lock(*this);
  if (!event_queue_) fail(FI_ENOEQ, "a passive endpoint needs an event queue before it listens");
  if (listener_) return 0;
  TransportSelector& selector = naming_.selector(lock.worker());
  try {
    selector.listen();
    selector.accept_with(
        listener_.emplace(log(), [this](IncomingConnection incoming) { announce(std::move(incoming)); }));
  } catch (const std::exception&) {
    naming_.ask_for(naming_.release());
    listener_.reset();
    throw;
  }
  return 0;
}

void PassiveEndpoint::announce(IncomingConnection incoming) {
  InfoPtr info = duplicate(*info_);
  const Address local = incoming.called ? naming_.name_when_called(*incoming.called) : naming_.known_name();
  set_source(*info, local);
  set_destination(*info, incoming.hello.name);
  const std::vector<std::byte> user_data = std::move(incoming.user_data);
  info->handle = fabric_->connection_requests().add(std::move(incoming), local);
  struct fid* const handle = info->handle;
  try {
    event_queue_->post_connection_event(FI_CONNREQ, &fid, std::move(info), user_data);
  } catch (const std::exception&) {
    fi_close(handle);
    throw;
  }
}

int PassiveEndpoint::reject(struct fid* handle, const void* user_data, size_t size) {
  IncomingConnection incoming = ConnectionRequests::take(handle).incoming;
  const WorkerLock lock(*this);
  weft::reject(std::move(incoming), lock.worker(), connection_data(user_data, size));
  return 0;
}

int PassiveEndpoint::get_option(int level, int name, void* value, size_t* size) {
  if (level != FI_OPT_ENDPOINT || name != FI_OPT_CM_DATA_SIZE) return refuse_option(log(), name);
  return write_option(limits::kConnectionDataSize, value, size);
}

}  // namespace weft
