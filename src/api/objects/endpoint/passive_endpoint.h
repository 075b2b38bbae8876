#pragma once

#include <rdma/fi_cm.h>

#include "api/objects/endpoint/naming.h"
#include "api/objects/events/event_queue.h"
#include "runtime/worker_member.h"

namespace weft {

// Listens for connections. The progress thread serves it, since the program has no queue to poll for it.
class PassiveEndpoint final : public Object<PassiveEndpoint, fid_pep>, public WorkerMember {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_EP_CTRL;

  PassiveEndpoint(Fabric& fabric, InfoPtr info, void* context);
  ~PassiveEndpoint();

  // For an active endpoint that is opened with this one as its handle.
  Address release_address();

  int bind(struct fid* other, uint64_t flags);
  int control(int command, void* argument);

 private:
  void announce(IncomingConnection incoming);

  int set_name(void* address, size_t size);
  int get_name(void* address, size_t* size);
  int listen();
  int reject(struct fid* handle, const void* user_data, size_t size);
  int get_option(int level, int name, void* value, size_t* size);

  Use<Fabric> fabric_;
  InfoPtr info_;
  Use<EventQueue> event_queue_;
  Naming naming_;
  // Set while it listens.
  std::optional<ConnectionListener> listener_;
};

// The user data of fi_connect, fi_accept and fi_reject, cut to the limit as the manual allows.
Bytes connection_data(const void* data, size_t size);

}  // namespace weft
