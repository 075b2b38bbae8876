// The ways to post an operation, which all calls that move data share.
#pragma once

#include "api/objects/calls/triggered.h"
#include "api/objects/endpoint/endpoint_handle.h"
#include "api/objects/memory/buffers.h"

namespace weft {

// What an inject call implies, whatever the endpoint's defaults.
inline constexpr uint64_t kInjectFlags = FI_INJECT | kNoEntry;

inline OpContext transmit_op_context(void* context, uint64_t flags) {
  return {context, flags & (kOperationFlags | FI_REMOTE_CQ_DATA)};
}

// Runs `post(handle)`, which returns whether the operation was accepted, under the handle's lock.
template <class Post>
[[gnu::always_inline]] inline ssize_t post_to(fid_ep* ep, Post post) {
  EndpointHandle& handle = EndpointHandle::from(ep);
  try {
    const WorkerLock lock(handle);
    if (post(handle)) [[likely]]
      return 0;
    // A program may retry without reading a queue in between, so make room for it here.
    lock.worker().progress();
    return -FI_EAGAIN;
  } catch (const std::exception&) {
    return refuse_current(handle.log(), FI_LOG_EP_DATA);
  }
}

// Tries one of the handle's quick paths, if this thread can take the lock without an atomic operation.
// An error is ignored here, because the general path meets it again and reports it.
template <class Attempt>
[[gnu::always_inline]] inline bool try_quickly(fid_ep* ep, Attempt attempt) {
  const EndpointHandle& handle = EndpointHandle::from(ep);
  try {
    const QuickWorkerLock lock(handle);
    return lock && attempt(handle);
  } catch (const std::exception&) {
    return false;
  }
}

inline std::shared_ptr<const void> copy_if_injected(RemoteAccess& access) {
  const bool reads = access.direction == RemoteAccess::Direction::kRead;
  return reads ? nullptr : copy_if_injected(access.op_context.flags, {&access.local});
}
inline std::shared_ptr<const void> copy_if_injected(AtomicUpdate& update) {
  return copy_if_injected(update.op_context.flags, {&update.operand, &update.compare});
}

// `Operation` is a RemoteAccess or an AtomicUpdate.
template <class Operation>
Postponed postpone(EndpointHandle& handle, Operation operation) {
  const auto copies = copy_if_injected(operation);
  return {handle, operation.op_context, operation.completion_flags(),
          [&handle, operation, copies](const OpContext& op_context) mutable {
            operation.op_context = op_context;
            handle.endpoint->initiator.post(handle.tx(), operation);
          }};
}

// For FI_TRIGGER: hands what `prepare(handle)` returns to the domain.
template <class Prepare>
[[gnu::noinline]] ssize_t post_triggered(fid_ep* ep, Prepare prepare) {
  EndpointHandle& handle = EndpointHandle::from(ep).unaliased();
  return guarded(handle.log(), FI_LOG_EP_DATA, [&] { return trigger(prepare(handle)); });
}

// Posts what `describe(handle)` returns: now, or when its trigger fires.
template <class Describe>
[[gnu::always_inline]] inline ssize_t post_described(fid_ep* ep, uint64_t flags, Describe describe) {
  if ((flags & FI_TRIGGER) != 0)
    return post_triggered(ep, [&](EndpointHandle& handle) { return postpone(handle, describe(handle)); });
  return post_to(ep, [&](EndpointHandle& handle) {
    TxContext& tx = handle.tx();
    return handle.endpoint->initiator.post(tx, describe(handle));
  });
}

}  // namespace weft
