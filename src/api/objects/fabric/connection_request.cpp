#include "api/objects/fabric/connection_request.h"

#include <list>
#include <mutex>

#include "api/objects/object.h"
#include "base/os/fork_delay.h"

namespace weft {
namespace {

// Those of all fabrics. The context of a request's handle is its owner.
struct Unanswered {
  using Request = ConnectionRequests::Request;

  std::list<Request>::iterator find(const struct fid* handle) {
    const auto found =
        std::ranges::find_if(requests, [&](const Request& request) { return &request.handle == handle; });
    if (found == requests.end()) fail(FI_EINVAL, "the handle is no unanswered connection request");
    return found;
  }

  ProcessMutex mutex;
  std::list<Request> requests;
};

// Never destroyed, since the progress thread may add to it during exit.
Unanswered& unanswered() {
  static union Lasting {
    Lasting() : all() {}
    ~Lasting() {}  // NOLINT(modernize-use-equals-default)
    Unanswered all;
  } lasting;
  return lasting.all;
}

}  // namespace

ConnectionRequests::~ConnectionRequests() {
  std::list<Request> ours;
  auto& [mutex, requests] = unanswered();
  const std::lock_guard hold(mutex);
  for (auto next = requests.begin(); next != requests.end();) {
    if (const auto request = next++; request->handle.context == this)
      ours.splice(ours.end(), requests, request);
  }
}

struct fid* ConnectionRequests::add(IncomingConnection incoming, const Address& local) {
  static constinit fi_ops table{.size = sizeof table,
                                .close =
                                    [](struct fid* handle) {
                                      return guarded(kCoreLog, FI_LOG_EP_CTRL, [&] {
                                        take(handle);
                                        return 0;
                                      });
                                    },
                                .bind = kUnsupported,
                                .control = kUnsupported,
                                .ops_open = kUnsupported,
                                .ops_set = kUnsupported};
  const std::lock_guard hold(unanswered().mutex);
  return &unanswered()
              .requests.emplace_back(Request{{FI_CLASS_CONNREQ, this, &table}, std::move(incoming), local})
              .handle;
}

Address ConnectionRequests::local_address(const struct fid* handle) {
  const std::lock_guard hold(unanswered().mutex);
  return unanswered().find(handle)->local;
}

ConnectionRequests::Request ConnectionRequests::take(const struct fid* handle) {
  const std::lock_guard hold(unanswered().mutex);
  const auto found = unanswered().find(handle);
  Request request = std::move(*found);
  unanswered().requests.erase(found);
  return request;
}

AdoptedRequest::AdoptedRequest(const struct fid* handle) {
  const std::lock_guard hold(unanswered().mutex);
  Unanswered::Request& request = *unanswered().find(handle);
  if (std::exchange(request.adopted, true)) fail(FI_EINVAL, "the connection request has an endpoint already");
  request.handle.context = &owner_;
  peer_ = request.incoming.hello.name;
}

IncomingConnection AdoptedRequest::take() {
  auto& [mutex, requests] = unanswered();
  const std::lock_guard hold(mutex);
  const auto found =
      std::ranges::find(requests, &owner_, [](const auto& request) { return request.handle.context; });
  if (found == requests.end()) fail(FI_EOPBADSTATE, "the connection request has been rejected");
  IncomingConnection incoming = std::move(found->incoming);
  requests.erase(found);
  return incoming;
}

}  // namespace weft
