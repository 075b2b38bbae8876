#pragma once

#include <rdma/fabric.h>

#include <list>
#include <mutex>

#include "engine/session/connection_listener.h"

namespace weft {

// The connection requests that the program has been told of and has not answered. They belong to the fabric,
// because a program may close its passive endpoint before it accepts.
class ConnectionRequests {
 public:
  struct Request {
    // What the program sees as `fi_info::handle`.
    struct fid handle;
    IncomingConnection incoming;
    // The address at which it was received.
    Address local;
  };

  struct fid* add(IncomingConnection incoming, const Address& local);
  // Both throw if `handle` is not an unanswered request.
  Address local_address(const struct fid* handle);
  Request take(const struct fid* handle);

 private:
  std::list<Request>::iterator find(const struct fid* handle);

  std::mutex mutex_;
  std::list<Request> requests_;
};

}  // namespace weft
