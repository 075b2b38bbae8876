#include "transport/verbs/rdma_core/device.h"

#include <cerrno>
#include <map>

#include "base/failure.h"
#include "base/os/fork_delay.h"

namespace weft::verbs {
namespace {

// A context takes much of a device, so a process opens one and keeps it. It cannot be librdmacm's: a child
// that was forked after fi_getinfo inherits that one, and may not post to it.
ibv_context* open_context(ibv_device* device) {
  static ProcessMutex mutex;
  static auto& contexts = *new std::map<std::pair<unsigned, ibv_device*>, ibv_context*>;
  const std::lock_guard hold(mutex);
  ibv_context*& context = contexts[{fork_generation(), device}];
  if (context == nullptr) context = library().ibv_open_device_(device);
  if (context == nullptr) fail_resource("cannot open the RDMA device");
  return context;
}

}  // namespace

Device::Device(ibv_device* device)
    : domain_(own(library().ibv_alloc_pd_(open_context(device)), "cannot create an RDMA protection domain")) {
  errno = library().ibv_query_device_(context(), &limits_);
  if (errno != 0) fail_errno("cannot read the limits of the RDMA device");
}

Owned<ibv_mr> Device::register_memory(Bytes bytes, int access) const {
  return own(library().ibv_reg_mr_(domain(), const_cast<std::byte*>(bytes.data()), bytes.size(), access),
             "cannot register memory with the RDMA device");
}

uint32_t Device::largest_message(uint8_t port) const {
  // The exported function fills in the start of the struct, and has a name of its own for that part.
  ibv_port_attr attributes{};
  errno = library().ibv_query_port_(context(), port, reinterpret_cast<_compat_ibv_port_attr*>(&attributes));
  if (errno != 0) fail_errno("cannot read the limits of the RDMA port");
  return attributes.max_msg_sz;
}

}  // namespace weft::verbs
