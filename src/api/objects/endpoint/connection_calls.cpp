// An endpoint's name and, for FI_EP_MSG, its connection.
#include "api/objects/endpoint/endpoint_object.h"
#include "api/objects/endpoint/passive_endpoint.h"

namespace weft {

int EndpointObject::set_name(void* address, size_t size) {
  const WorkerLock lock(*this);
  if (connected() ? !engine_->connected_peer().empty() || request_ : opened_) {
    fail(FI_EOPBADSTATE, "an endpoint that is in use cannot change its address");
  }
  naming_.set(lock.worker(), address, size);
  return 0;
}

int EndpointObject::get_name(void* address, size_t* size) {
  const WorkerLock lock(*this);
  return naming_.get(lock.worker(), address, size);
}

int EndpointObject::get_peer(void* address, size_t* size) {
  const WorkerLock lock(*this);
  const Address peer = request_ ? request_->hello.name : engine_->connected_peer();
  if (peer.empty()) fail(FI_ENOTCONN, "the endpoint has no peer");
  return naming_.write(peer, address, size);
}

void EndpointObject::require_connected_kind() const {
  if (!connected()) fail(FI_ENOSYS, "only an FI_EP_MSG endpoint has a connection");
}

int EndpointObject::connect(const void* address, const void* user_data, size_t size) {
  require_connected_kind();
  const Address peer = address != nullptr ? decode_peer(naming_.format(), address) : destination_of(*info_);
  if (peer.empty()) fail(FI_EINVAL, "there is no address to connect to");
  const WorkerLock lock(*this);
  if (request_) fail(FI_EOPBADSTATE, "an endpoint that was opened for a connection request can only accept");
  if (!engine_->connected_peer().empty()) fail(FI_EISCONN, "an endpoint connects only once");
  enable(lock.worker());
  engine_->open(&naming_.selector(lock.worker()), naming_.name(lock.worker()));
  engine_->connect(peer, connection_data(user_data, size));
  return 0;
}

int EndpointObject::accept(const void* user_data, size_t size) {
  require_connected_kind();
  const WorkerLock lock(*this);
  if (!request_) fail(FI_EOPBADSTATE, "the endpoint has no connection request to accept");
  enable(lock.worker());
  engine_->open(nullptr, naming_.name(lock.worker()));
  Caller caller = std::move(*std::exchange(request_, std::nullopt));
  caller.link->join_poller(lock.worker());
  if (caller.link->ended()) fail(FI_ECONNABORTED, "the connection could not be taken over");
  engine_->accept(std::move(caller.link), caller.hello, connection_data(user_data, size));
  return 0;
}

int EndpointObject::shut_down(uint64_t flags) {
  require_connected_kind();
  if (flags != 0) fail(FI_EBADFLAGS, "a shutdown takes no flags");
  const WorkerLock lock(*this);
  if (engine_->connected_peer().empty()) fail(FI_ENOTCONN, "the endpoint was never connected");
  engine_->shut_down();
  return 0;
}

void EndpointObject::on_connected(Bytes user_data) {
  event_queue()->post_connection_event(FI_CONNECTED, &fid, nullptr, user_data);
}

void EndpointObject::on_not_connected(const Failure& cause, std::optional<Bytes> user_data) noexcept {
  event_queue()->post_error({&fid, fid.context}, cause, user_data, std::move(*last_event_));
}

void EndpointObject::on_disconnected() noexcept {
  event_queue()->post_connection_event(FI_SHUTDOWN, &fid, nullptr, {}, std::move(*last_event_));
}

}  // namespace weft
