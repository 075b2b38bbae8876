#pragma once

#include <rdma/fabric.h>

#include "engine/session/connection_listener.h"

namespace weft {

// The connection requests that the program has been told of and has not answered. They belong to the fabric,
// because a program may close its passive endpoint before it accepts. But any fabric may answer one, since a
// server may open its own from the request's fi_info.
class ConnectionRequests {
 public:
  struct Request {
    // What the program sees as `fi_info::handle`.
    struct fid handle;
    IncomingConnection incoming;
    // The address at which it was received.
    Address local;
    bool adopted = false;
  };

  ConnectionRequests() = default;
  ConnectionRequests(const ConnectionRequests&) = delete;
  ConnectionRequests& operator=(const ConnectionRequests&) = delete;
  ~ConnectionRequests();

  struct fid* add(IncomingConnection incoming, const Address& local);
  // Both throw if `handle` is not an unanswered request.
  static Address local_address(const struct fid* handle);
  static Request take(const struct fid* handle);
};

// A request for which an endpoint has been opened. It no longer depends on the fabric that received it, and
// it ends with the endpoint. But it stays unanswered until fi_accept, since the program may yet reject it.
class AdoptedRequest {
 public:
  // Throws if `handle` is not an unanswered request, or another endpoint has it.
  explicit AdoptedRequest(const struct fid* handle);

  [[nodiscard]] const Address& peer() const { return peer_; }
  // Throws if it has been rejected.
  IncomingConnection take();

 private:
  ConnectionRequests owner_;
  Address peer_;
};

}  // namespace weft
