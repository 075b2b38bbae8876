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

}  // namespace weft
