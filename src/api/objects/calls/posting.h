// The ops tables that move data, and what they have in common.
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_collective.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "api/objects/endpoint/endpoint_handle.h"

namespace weft {

extern fi_ops_msg message_calls;
extern fi_ops_tagged tagged_calls;
extern fi_ops_rma rma_calls;
extern fi_ops_atomic atomic_calls;
extern fi_ops_collective collective_calls;

// The flags that mean something to an operation. Programs pass others, such as FI_SEND, to no effect.
inline constexpr uint64_t kOperationFlags =
    FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE |
    FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE | FI_MULTI_RECV | FI_FENCE | FI_MORE | FI_TRIGGER;
// What an inject call implies, whatever the endpoint's defaults.
inline constexpr uint64_t kInjectFlags = FI_INJECT | kNoEntry;

// Unlike a region, the buffer of a transfer cannot start at null.
inline Buffer local_buffer_of(const iovec* pieces, size_t count) {
  const Buffer buffer = buffer_of(pieces, count);
  for (const iovec& piece : std::span(pieces, count)) {
    if (piece.iov_base == nullptr && piece.iov_len != 0)
      fail(FI_EINVAL, "a buffer of {} bytes is null", piece.iov_len);
  }
  return buffer;
}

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
    // A program may well retry without reading a queue in between.
    lock.worker().progress();
    return -FI_EAGAIN;
  } catch (const std::exception&) {
    return refuse_current(handle.log(), FI_LOG_EP_DATA);
  }
}

// Tries one of the handle's quick ways, if its lock can be had for nothing. Whatever goes wrong there goes
// wrong again on the ordinary way, which reports it.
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

inline uint64_t completion_flags_of(const RemoteAccess& access) {
  return FI_RMA | (access.direction == RemoteAccess::Direction::kRead ? FI_READ : FI_WRITE);
}
inline uint64_t completion_flags_of(const AtomicUpdate& update) {
  return FI_ATOMIC | (update.form == arithmetic::Form::kPlain ? FI_WRITE : FI_READ);
}

// `Operation` is a RemoteAccess or an AtomicUpdate.
template <class Operation>
Postponed postpone(EndpointHandle& handle, const Operation& operation) {
  return {handle, operation.op_context, completion_flags_of(operation),
          [&handle, copy = operation](const OpContext& op_context) mutable {
            copy.op_context = op_context;
            handle.endpoint->post(handle.tx(), copy);
          }};
}
Postponed postpone_send(EndpointHandle& handle, Space space, const fi_msg_tagged& message, uint64_t flags);
Postponed postpone_receive(EndpointHandle& handle, Space space, const fi_msg_tagged& message, uint64_t flags);

// For FI_TRIGGER: hands what `prepare(handle)` returns to the domain.
template <class Prepare>
[[gnu::noinline]] ssize_t post_triggered(fid_ep* ep, Prepare prepare) {
  EndpointHandle& handle = EndpointHandle::from(ep);
  return guarded(handle.log(), FI_LOG_EP_DATA,
                 [&] { return handle.domain().deferred_work().trigger(prepare(handle)); });
}

// Posts what `describe(handle)` returns: now, or when its trigger fires.
template <class Describe>
[[gnu::always_inline]] inline ssize_t post_described(fid_ep* ep, uint64_t flags, Describe describe) {
  if ((flags & FI_TRIGGER) != 0)
    return post_triggered(ep, [&](EndpointHandle& handle) { return postpone(handle, describe(handle)); });
  return post_to(ep, [&](EndpointHandle& handle) {
    TxContext& tx = handle.tx();
    return handle.endpoint->post(tx, describe(handle));
  });
}

inline fi_msg_tagged as_tagged(const fi_msg& message) {
  return {message.msg_iov, message.desc, message.iov_count, message.addr, 0, 0,
          message.context, message.data};
}
RemoteAccess access_of(RemoteAccess::Direction direction, const fi_msg_rma& message, uint64_t flags);

// A vector of an atomic or collective operation, counted in elements.
struct Elements {
  const fi_ioc* pieces = nullptr;
  size_t count = 0;
};
Buffer buffer_of(Elements vector, size_t element_size);
AtomicUpdate update_of(arithmetic::Form form, const fi_msg_atomic& message, Elements compare, Elements result,
                       uint64_t flags);
size_t most_atomic_elements(fi_datatype datatype);

}  // namespace weft
