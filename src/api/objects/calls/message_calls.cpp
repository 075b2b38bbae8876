#include "api/objects/calls/message_calls.h"

#include "api/objects/calls/posting.h"

namespace weft {
namespace {

constexpr uint64_t kReceiveFlags = FI_COMPLETION | FI_MULTI_RECV;
constexpr uint64_t kProbeFlags = FI_PEEK | FI_CLAIM | FI_DISCARD;

// Where a send's default flags come from.
enum class Defaults { kOfEndpoint, kOfInject };

Send send_of(Space space, const fi_msg_tagged& message, const OpContext& op_context) {
  return {message.addr, op_context, space, message.tag, message.data};
}

[[gnu::noinline]] ssize_t send_message(fid_ep* ep, Space space, const fi_msg_tagged& message,
                                       OpContext op_context) {
  if ((op_context.flags & FI_TRIGGER) != 0) {
    return post_triggered(
        ep, [&](EndpointHandle& handle) { return postpone_send(handle, space, message, op_context.flags); });
  }
  return post_to(ep, [&](EndpointHandle& handle) {
    TxContext& tx = handle.tx();
    const Buffer source = local_buffer_of(message.msg_iov, message.desc, message.iov_count);
    const Send send = send_of(space, message, op_context);
    if (!source.is_plain()) return handle.endpoint->initiator.post(tx, send, source);

    return handle.endpoint->initiator.send(tx, send, source.plain_bytes());
  });
}

ssize_t send_message(fid_ep* ep, Space space, const fi_msg_tagged& message, uint64_t flags) {
  return send_message(ep, space, message, transmit_op_context(message.context, flags));
}

template <Defaults kDefaults, uint64_t kFlags>
[[gnu::always_inline]] inline uint64_t flags_of_send(const EndpointHandle& handle) {
  return kFlags | (kDefaults == Defaults::kOfInject ? kInjectFlags : handle.transmit_flags);
}

template <Space kSpace, Defaults kDefaults, uint64_t kFlags>
[[gnu::noinline]] ssize_t send_any_buffer(fid_ep* ep, const void* data, size_t size, fi_addr_t destination,
                                          uint64_t tag, uint64_t remote_data, void* context) {
  const uint64_t flags = flags_of_send<kDefaults, kFlags>(EndpointHandle::from(ep));
  const auto attempt = [&](const EndpointHandle& handle) __attribute__((always_inline)) {
    return handle.try_send({destination, {context, flags}, kSpace, tag, remote_data}, bytes_at(data, size));
  };
  if (data != nullptr && try_quickly(ep, attempt)) [[likely]]
    return 0;
  const iovec piece{const_cast<void*>(data), size};
  return send_message(ep, kSpace, {&piece, nullptr, 1, destination, tag, 0, context, remote_data},
                      OpContext{context, flags});
}

// For a buffer that may not be host memory, which no quick path takes.
template <Space kSpace, Defaults kDefaults, uint64_t kFlags>
[[gnu::noinline, gnu::cold]] ssize_t send_described(fid_ep* ep, const void* data, size_t size, void* desc,
                                                    fi_addr_t destination, uint64_t tag, uint64_t remote_data,
                                                    void* context) {
  const iovec piece{const_cast<void*>(data), size};
  return send_message(ep, kSpace, {&piece, &desc, 1, destination, tag, 0, context, remote_data},
                      OpContext{context, flags_of_send<kDefaults, kFlags>(EndpointHandle::from(ep))});
}

// Everything is inlined here, so that a tiny message reaches shared memory without a function call.
template <Space kSpace, Defaults kDefaults, uint64_t kFlags = 0>
[[gnu::always_inline]] inline ssize_t send_buffer(fid_ep* ep, const void* data, size_t size, void* desc,
                                                  fi_addr_t destination, uint64_t tag, uint64_t remote_data,
                                                  void* context) {
  if (!MemoryDescriptor::surely_host(desc)) [[unlikely]]
    return send_described<kSpace, kDefaults, kFlags>(ep, data, size, desc, destination, tag, remote_data,
                                                     context);
  const auto attempt = [&](const EndpointHandle& handle) __attribute__((always_inline)) {
    const OpContext op_context{context, flags_of_send<kDefaults, kFlags>(handle)};
    return handle.try_send<Way::kStraightToRing>({destination, op_context, kSpace, tag, remote_data},
                                                 bytes_at(data, size));
  };
  if (size <= kTinyCopy && data != nullptr && try_quickly(ep, attempt)) [[likely]]
    return 0;
  return send_any_buffer<kSpace, kDefaults, kFlags>(ep, data, size, destination, tag, remote_data, context);
}

// A claim is found by its context alone: Open MPI passes address 0 whoever sent the message.
void probe(EndpointHandle& handle, Space space, const fi_msg_tagged& message, uint64_t flags) {
  const OpContext op_context{message.context, flags & (FI_COMPLETION | kProbeFlags)};
  if ((flags & (FI_PEEK | FI_CLAIM)) == 0) fail(FI_EBADFLAGS, "FI_DISCARD needs FI_PEEK or FI_CLAIM");
  if ((flags & FI_CLAIM) != 0 && message.context == nullptr) fail(FI_EINVAL, "FI_CLAIM needs a context");
  if ((flags & FI_PEEK) != 0)
    return handle.receive_queue().peek(
        space, handle.selector(space, message.addr, message.tag, message.ignore), op_context);
  handle.receive_queue().claim((flags & FI_DISCARD) != 0
                                   ? Buffer()
                                   : local_buffer_of(message.msg_iov, message.desc, message.iov_count),
                               op_context);
}

ssize_t receive_message(fid_ep* ep, Space space, const fi_msg_tagged& message, uint64_t flags) {
  if ((flags & FI_TRIGGER) != 0)
    return post_triggered(
        ep, [&](EndpointHandle& handle) { return postpone_receive(handle, space, message, flags); });
  return post_to(ep, [&](EndpointHandle& handle) {
    if ((flags & kProbeFlags) != 0) {
      probe(handle, space, message, flags);
      return true;
    }
    const Buffer buffer = local_buffer_of(message.msg_iov, message.desc, message.iov_count);

    handle.receive_queue().post(space, handle.selector(space, message.addr, message.tag, message.ignore),
                                buffer,
                                {message.context, handle.applicable_flags(space, flags) & kReceiveFlags});
    return true;
  });
}

// Programs post a null buffer with a length to take empty messages. It has no room, so any other message
// ends it with FI_ETRUNC.
template <Space kSpace>
[[gnu::noinline]] ssize_t receive_buffer_slowly(fid_ep* ep, void* data, size_t size, void* desc,
                                                fi_addr_t source, uint64_t tag, uint64_t ignore,
                                                void* context) {
  const iovec piece{data, data == nullptr ? 0 : size};
  return receive_message(ep, kSpace, {&piece, &desc, 1, source, tag, ignore, context},
                         EndpointHandle::from(ep).receive_flags);
}

template <Space kSpace>
[[gnu::always_inline]] inline ssize_t receive_buffer(fid_ep* ep, void* data, size_t size, void* desc,
                                                     fi_addr_t source, uint64_t tag, uint64_t ignore,
                                                     void* context) {
  const auto attempt = [&](const EndpointHandle& handle) __attribute__((always_inline)) {
    if ((handle.receive_flags & FI_TRIGGER) != 0) [[unlikely]]
      return false;
    return handle.try_receive(kSpace, source, tag, ignore, Buffer(data, size),
                              {context, handle.receive_flags & kReceiveFlags});
  };
  if (data != nullptr && MemoryDescriptor::surely_host(desc) && try_quickly(ep, attempt)) [[likely]]
    return 0;
  return receive_buffer_slowly<kSpace>(ep, data, size, desc, source, tag, ignore, context);
}

ssize_t refuse_null_message(fid_ep* ep) {
  return EndpointHandle::from(ep).log().refuse(FI_EINVAL, FI_LOG_EP_DATA, "the message is null");
}

constexpr Space kPlain = Space::kPlain;
constexpr Space kTagged = Space::kTagged;
constexpr Defaults kOfEndpoint = Defaults::kOfEndpoint;
constexpr Defaults kOfInject = Defaults::kOfInject;

}  // namespace

Postponed postpone_send(EndpointHandle& handle, Space space, const fi_msg_tagged& message, uint64_t flags) {
  Send send = send_of(space, message, transmit_op_context(message.context, flags));
  Buffer source = local_buffer_of(message.msg_iov, message.desc, message.iov_count);
  const auto copies = copy_if_injected(flags, {&source});
  return {handle, send.op_context, send.completion_flags(),
          [&handle, send, source, copies](const OpContext& op_context) mutable {
            send.op_context = op_context;
            handle.endpoint->initiator.post(handle.tx(), send, source);
          }};
}

Postponed postpone_receive(EndpointHandle& handle, Space space, const fi_msg_tagged& message,
                           uint64_t flags) {
  if ((flags & kProbeFlags) != 0) fail(FI_EBADFLAGS, "a peek or a claim cannot be deferred");
  return {
      handle,
      {message.context, handle.applicable_flags(space, flags) & kReceiveFlags},
      Envelope::flags_of(space),
      [&handle, space, message, buffer = local_buffer_of(message.msg_iov, message.desc, message.iov_count)](
          const OpContext& op_context) {
        handle.receive_queue().post(space, handle.selector(space, message.addr, message.tag, message.ignore),
                                    buffer, op_context);
      }};
}

constinit fi_ops_msg message_calls{
    .size = sizeof message_calls,
    .recv = [](fid_ep* ep, void* data, size_t size, void* desc, fi_addr_t source,
               void* context) { return receive_buffer<kPlain>(ep, data, size, desc, source, 0, 0, context); },
    .recvv =
        [](fid_ep* ep, const iovec* pieces, void** descs, size_t count, fi_addr_t source, void* context) {
          return receive_message(ep, kPlain, {pieces, descs, count, source, 0, 0, context},
                                 EndpointHandle::from(ep).receive_flags);
        },
    .recvmsg =
        [](fid_ep* ep, const fi_msg* message, uint64_t flags) {
          return message == nullptr ? refuse_null_message(ep)
                                    : receive_message(ep, kPlain, as_tagged(*message), flags);
        },
    .send =
        [](fid_ep* ep, const void* data, size_t size, void* desc, fi_addr_t destination, void* context) {
          return send_buffer<kPlain, kOfEndpoint>(ep, data, size, desc, destination, 0, 0, context);
        },
    .sendv =
        [](fid_ep* ep, const iovec* pieces, void** descs, size_t count, fi_addr_t destination,
           void* context) {
          return send_message(ep, kPlain, {pieces, descs, count, destination, 0, 0, context},
                              EndpointHandle::from(ep).transmit_flags);
        },
    .sendmsg =
        [](fid_ep* ep, const fi_msg* message, uint64_t flags) {
          return message == nullptr ? refuse_null_message(ep)
                                    : send_message(ep, kPlain, as_tagged(*message), flags);
        },
    .inject =
        [](fid_ep* ep, const void* data, size_t size, fi_addr_t destination) {
          return send_buffer<kPlain, kOfInject>(ep, data, size, nullptr, destination, 0, 0, nullptr);
        },
    .senddata =
        [](fid_ep* ep, const void* data, size_t size, void* desc, uint64_t remote_data, fi_addr_t destination,
           void* context) {
          return send_buffer<kPlain, kOfEndpoint, FI_REMOTE_CQ_DATA>(ep, data, size, desc, destination, 0,
                                                                     remote_data, context);
        },
    .injectdata =
        [](fid_ep* ep, const void* data, size_t size, uint64_t remote_data, fi_addr_t destination) {
          return send_buffer<kPlain, kOfInject, FI_REMOTE_CQ_DATA>(ep, data, size, nullptr, destination, 0,
                                                                   remote_data, nullptr);
        }};

constinit fi_ops_tagged tagged_calls{
    .size = sizeof tagged_calls,
    .recv =
        [](fid_ep* ep, void* data, size_t size, void* desc, fi_addr_t source, uint64_t tag, uint64_t ignore,
           void* context) {
          return receive_buffer<kTagged>(ep, data, size, desc, source, tag, ignore, context);
        },
    .recvv =
        [](fid_ep* ep, const iovec* pieces, void** descs, size_t count, fi_addr_t source, uint64_t tag,
           uint64_t ignore, void* context) {
          return receive_message(ep, kTagged, {pieces, descs, count, source, tag, ignore, context},
                                 EndpointHandle::from(ep).receive_flags);
        },
    .recvmsg =
        [](fid_ep* ep, const fi_msg_tagged* message, uint64_t flags) {
          return message == nullptr ? refuse_null_message(ep) : receive_message(ep, kTagged, *message, flags);
        },
    .send =
        [](fid_ep* ep, const void* data, size_t size, void* desc, fi_addr_t destination, uint64_t tag,
           void* context) {
          return send_buffer<kTagged, kOfEndpoint>(ep, data, size, desc, destination, tag, 0, context);
        },
    .sendv =
        [](fid_ep* ep, const iovec* pieces, void** descs, size_t count, fi_addr_t destination, uint64_t tag,
           void* context) {
          return send_message(ep, kTagged, {pieces, descs, count, destination, tag, 0, context},
                              EndpointHandle::from(ep).transmit_flags);
        },
    .sendmsg =
        [](fid_ep* ep, const fi_msg_tagged* message, uint64_t flags) {
          return message == nullptr ? refuse_null_message(ep) : send_message(ep, kTagged, *message, flags);
        },
    .inject =
        [](fid_ep* ep, const void* data, size_t size, fi_addr_t destination, uint64_t tag) {
          return send_buffer<kTagged, kOfInject>(ep, data, size, nullptr, destination, tag, 0, nullptr);
        },
    .senddata =
        [](fid_ep* ep, const void* data, size_t size, void* desc, uint64_t remote_data, fi_addr_t destination,
           uint64_t tag, void* context) {
          return send_buffer<kTagged, kOfEndpoint, FI_REMOTE_CQ_DATA>(ep, data, size, desc, destination, tag,
                                                                      remote_data, context);
        },
    .injectdata =
        [](fid_ep* ep, const void* data, size_t size, uint64_t remote_data, fi_addr_t destination,
           uint64_t tag) {
          return send_buffer<kTagged, kOfInject, FI_REMOTE_CQ_DATA>(ep, data, size, nullptr, destination, tag,
                                                                    remote_data, nullptr);
        }};

}  // namespace weft
