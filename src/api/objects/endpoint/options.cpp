#include "api/objects/endpoint/options.h"

#include "api/objects/endpoint/endpoint_object.h"
#include "api/objects/endpoint/option_values.h"

namespace weft {
namespace {

size_t largest_message(const EndpointObject* owner) {
  return owner != nullptr && owner->type() == FI_EP_DGRAM ? limits::kDatagramSize : limits::kMessageSize;
}

}  // namespace

int get_option(EndpointHandle& handle, int level, int name, void* value, size_t* size) {
  const WorkerLock lock(handle);
  EndpointObject* const owner = owner_of(handle);
  if (level != FI_OPT_ENDPOINT) return refuse_option(handle.log(), name);
  switch (name) {
    case FI_OPT_MIN_MULTI_RECV:
      if (handle.own_receive_queue() == nullptr) break;
      return write_option(handle.own_receive_queue()->multi_minimum, value, size);
    case FI_OPT_CM_DATA_SIZE: return write_option(limits::kConnectionDataSize, value, size);
    case FI_OPT_MAX_MSG_SIZE:
    case FI_OPT_MAX_TAGGED_SIZE:
    case FI_OPT_MAX_RMA_SIZE: return write_option(largest_message(owner), value, size);
    case FI_OPT_MAX_ATOMIC_SIZE: return write_option(limits::kAtomicSize, value, size);
    case FI_OPT_INJECT_MSG_SIZE:
    case FI_OPT_INJECT_TAGGED_SIZE:
    case FI_OPT_INJECT_RMA_SIZE:
    case FI_OPT_INJECT_ATOMIC_SIZE: return write_option(limits::kInjectSize, value, size);
    case FI_OPT_SHARED_MEMORY_PERMITTED:
      if (owner == nullptr) break;
      return write_option(owner->naming().uses_shared_memory(), value, size);
    default: break;
  }
  return refuse_option(handle.log(), name);
}

int set_option(EndpointHandle& handle, int level, int name, const void* value, size_t size) {
  // A program may promise to stay below a limit. That saves nothing here, so the value is only checked.
  const auto within = [&](size_t limit) {
    if (read_option<size_t>(value, size) > limit) fail(FI_EINVAL, "option {} cannot exceed {}", name, limit);
    return 0;
  };
  const WorkerLock lock(handle);
  EndpointObject* const owner = owner_of(handle);
  if (level != FI_OPT_ENDPOINT) return refuse_option(handle.log(), name);
  switch (name) {
    case FI_OPT_MIN_MULTI_RECV:
      if (handle.own_receive_queue() == nullptr) break;
      handle.own_receive_queue()->multi_minimum = read_option<size_t>(value, size);
      return 0;
    case FI_OPT_MAX_MSG_SIZE:
    case FI_OPT_MAX_TAGGED_SIZE:
    case FI_OPT_MAX_RMA_SIZE: return within(largest_message(owner));
    case FI_OPT_MAX_ATOMIC_SIZE: return within(limits::kAtomicSize);
    case FI_OPT_INJECT_MSG_SIZE:
    case FI_OPT_INJECT_TAGGED_SIZE:
    case FI_OPT_INJECT_RMA_SIZE:
    case FI_OPT_INJECT_ATOMIC_SIZE: return within(limits::kInjectSize);
    case FI_OPT_SHARED_MEMORY_PERMITTED:
      if (owner == nullptr) break;
      if (!read_option<bool>(value, size)) owner->naming().forbid_shared_memory();
      return 0;
    case FI_OPT_CUDA_API_PERMITTED: return read_option<bool>(value, size) ? -FI_EOPNOTSUPP : 0;
    default: break;
  }
  return refuse_option(handle.log(), name);
}

}  // namespace weft
