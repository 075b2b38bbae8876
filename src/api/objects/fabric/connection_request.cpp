#include "api/objects/fabric/connection_request.h"

#include "api/objects/object.h"

namespace weft {

struct fid* ConnectionRequests::add(IncomingConnection incoming, const Address& local) {
  static constinit fi_ops table{.size = sizeof table,
                                .close =
                                    [](struct fid* handle) {
                                      return guarded(kCoreLog, FI_LOG_EP_CTRL, [&] {
                                        static_cast<ConnectionRequests*>(handle->context)->take(handle);
                                        return 0;
                                      });
                                    },
                                .bind = kUnsupported,
                                .control = kUnsupported,
                                .ops_open = kUnsupported,
                                .ops_set = kUnsupported};
  const std::lock_guard hold(mutex_);
  return &requests_.emplace_back(Request{{FI_CLASS_CONNREQ, this, &table}, std::move(incoming), local})
              .handle;
}

std::list<ConnectionRequests::Request>::iterator ConnectionRequests::find(const struct fid* handle) {
  const auto found = std::find_if(requests_.begin(), requests_.end(),
                                  [&](const Request& request) { return &request.handle == handle; });
  if (found == requests_.end())
    fail(FI_EINVAL, "the handle is no unanswered connection request of this fabric");
  return found;
}

Address ConnectionRequests::local_address(const struct fid* handle) {
  const std::lock_guard hold(mutex_);
  return find(handle)->local;
}

ConnectionRequests::Request ConnectionRequests::take(const struct fid* handle) {
  const std::lock_guard hold(mutex_);
  const auto found = find(handle);
  Request request = std::move(*found);
  requests_.erase(found);
  return request;
}

}  // namespace weft
