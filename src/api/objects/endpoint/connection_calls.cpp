#include "api/objects/endpoint/connection_calls.h"

#include "api/objects/endpoint/passive_endpoint.h"

namespace weft {
namespace {

void require_connected_kind(const EndpointObject& endpoint) {
  if (!endpoint.connected()) fail(FI_ENOSYS, "only an FI_EP_MSG endpoint has a connection");
}

}  // namespace

int set_endpoint_name(EndpointObject& endpoint, void* address, size_t size) {
  const WorkerLock lock(endpoint);
  if (endpoint.connected() ? !endpoint.connection().peer_address().empty() || endpoint.request()
                           : endpoint.opened()) {
    fail(FI_EOPBADSTATE, "an endpoint that is in use cannot change its address");
  }
  endpoint.naming().set(lock.worker(), address, size);
  return 0;
}

int get_endpoint_name(EndpointObject& endpoint, void* address, size_t* size) {
  const WorkerLock lock(endpoint);
  return endpoint.naming().get(lock.worker(), address, size);
}

int get_peer_name(EndpointObject& endpoint, void* address, size_t* size) {
  const WorkerLock lock(endpoint);
  Address peer;
  if (endpoint.connected())
    peer = endpoint.request() ? endpoint.request()->peer() : endpoint.connection().peer_address();
  if (peer.empty()) fail(FI_ENOTCONN, "the endpoint has no peer");
  return endpoint.naming().write(peer, address, size);
}

int connect_to(EndpointObject& endpoint, const void* address, const void* user_data, size_t size) {
  require_connected_kind(endpoint);
  const Address peer =
      address != nullptr ? endpoint.naming().decode_peer(address) : destination_of(endpoint.info());
  if (peer.empty()) fail(FI_EINVAL, "there is no address to connect to");
  const WorkerLock lock(endpoint);
  if (endpoint.request())
    fail(FI_EOPBADSTATE, "an endpoint that was opened for a connection request can only accept");
  if (!endpoint.connection().peer_address().empty()) fail(FI_EISCONN, "an endpoint connects only once");
  endpoint.enable_first_lane(lock.worker());
  Naming& naming = endpoint.naming();
  try {
    const Address& name = naming.name_toward(lock.worker(), peer);
    endpoint.connection().connect(naming.selector(lock.worker()), name, peer,
                                  connection_data(user_data, size));
  } catch (const std::exception&) {
    // The attempt may have left a closing connection on this port, which would be in the way of the next.
    naming.release();
    throw;
  }
  return 0;
}

int accept_request(EndpointObject& endpoint, const void* user_data, size_t size) {
  require_connected_kind(endpoint);
  const WorkerLock lock(endpoint);
  if (!endpoint.request()) fail(FI_EOPBADSTATE, "the endpoint has no connection request to accept");
  endpoint.enable_first_lane(lock.worker());
  const Address& name = endpoint.naming().name(lock.worker());
  IncomingConnection request = endpoint.request()->take();
  endpoint.request().reset();
  request.link->join_poller(lock.worker());
  if (request.link->ended()) fail(FI_ECONNABORTED, "the connection could not be taken over");
  endpoint.connection().accept(std::move(request.link), request.hello, name,
                               connection_data(user_data, size));
  return 0;
}

int shut_down(EndpointObject& endpoint, uint64_t flags) {
  require_connected_kind(endpoint);
  if (flags != 0) fail(FI_EBADFLAGS, "a shutdown takes no flags");
  const WorkerLock lock(endpoint);
  if (endpoint.connection().peer_address().empty()) fail(FI_ENOTCONN, "the endpoint was never connected");
  endpoint.connection().shut_down();
  return 0;
}

}  // namespace weft
