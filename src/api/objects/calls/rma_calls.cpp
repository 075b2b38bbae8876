#include "api/objects/calls/rma_calls.h"

#include "api/objects/calls/posting.h"

namespace weft {
namespace {

using Direction = RemoteAccess::Direction;

// `local`, `length` and `desc` are those of one buffer, or of a vector.
template <Direction kDirection, class Local, class Desc>
[[gnu::noinline]] ssize_t access(fid_ep* ep, Local* local, size_t length, Desc desc, fi_addr_t peer,
                                 uint64_t address, uint64_t key, OpContext op_context,
                                 uint64_t remote_data = 0) {
  return post_described(ep, op_context.flags, [&](const EndpointHandle&) {
    RemoteAccess access{peer, op_context, kDirection, remote_data, Buffer(), Segments()};
    if constexpr (std::is_same_v<Local, const iovec>) {
      access.local = local_buffer_of(local, desc, length);
    } else {
      if (local == nullptr && length != 0) fail(FI_EINVAL, "a buffer of {} bytes is null", length);
      access.local = Buffer(local, length, MemoryDescriptor::from_api(desc));
    }
    access.remote.push_back({address, access.local.size(), key});
    return access;
  });
}

[[gnu::always_inline]] inline ssize_t write_buffer(fid_ep* ep, const void* data, size_t size, void* desc,
                                                   fi_addr_t peer, uint64_t address, uint64_t key,
                                                   OpContext op_context, uint64_t remote_data = 0) {
  const auto attempt = [&](const EndpointHandle& handle) __attribute__((always_inline)) {
    return handle.try_update(peer, op_context, QuickWrite{{address, size, key}, remote_data},
                             bytes_at(data, size));
  };
  if (data != nullptr && MemoryDescriptor::surely_host(desc) && try_quickly(ep, attempt)) [[likely]]
    return 0;
  return access<Direction::kWrite>(ep, data, size, desc, peer, address, key, op_context, remote_data);
}

template <uint64_t kFlags>
[[gnu::noinline]] ssize_t inject_any(fid_ep* ep, const void* data, size_t size, fi_addr_t peer,
                                     uint64_t address, uint64_t key, uint64_t remote_data) {
  return write_buffer(ep, data, size, nullptr, peer, address, key, {nullptr, kFlags}, remote_data);
}

template <uint64_t kFlags>
[[gnu::always_inline]] inline ssize_t inject(fid_ep* ep, const void* data, size_t size, fi_addr_t peer,
                                             uint64_t address, uint64_t key, uint64_t remote_data) {
  const auto attempt = [&](const EndpointHandle& handle) __attribute__((always_inline)) {
    return handle.try_update<Way::kStraightToRing>(
        peer, {nullptr, kFlags}, QuickWrite{{address, size, key}, remote_data}, bytes_at(data, size));
  };
  if (size <= kTinyCopy && data != nullptr && try_quickly(ep, attempt)) [[likely]]
    return 0;
  return inject_any<kFlags>(ep, data, size, peer, address, key, remote_data);
}

template <Direction kDirection>
ssize_t access_message(fid_ep* ep, const fi_msg_rma* message, uint64_t flags) {
  return post_described(ep, flags, [&](const EndpointHandle&) {
    return access_of(kDirection, required(message, "the message"), flags);
  });
}

OpContext default_op_context(fid_ep* ep, void* context, uint64_t flags = 0) {
  return {context, EndpointHandle::from(ep).transmit_flags | flags};
}

}  // namespace

RemoteAccess access_of(Direction direction, const fi_msg_rma& message, uint64_t flags) {
  if (message.rma_iov_count > limits::kPieces)
    fail(FI_EINVAL, "a remote vector has more than {} pieces", limits::kPieces);
  if (message.rma_iov_count != 0) required(message.rma_iov, "the remote vector");
  RemoteAccess access{message.addr, transmit_op_context(message.context, flags), direction, message.data,
                      local_buffer_of(message.msg_iov, message.desc, message.iov_count)};
  for (const fi_rma_iov& piece : std::span(message.rma_iov, message.rma_iov_count))
    access.remote.push_back({piece.addr, piece.len, piece.key});
  return access;
}

constinit fi_ops_rma rma_calls{
    .size = sizeof rma_calls,
    .read =
        [](fid_ep* ep, void* data, size_t size, void* desc, fi_addr_t peer, uint64_t address, uint64_t key,
           void* context) {
          return access<Direction::kRead>(ep, data, size, desc, peer, address, key,
                                          default_op_context(ep, context));
        },
    .readv =
        [](fid_ep* ep, const iovec* pieces, void** descs, size_t count, fi_addr_t peer, uint64_t address,
           uint64_t key, void* context) {
          return access<Direction::kRead>(ep, pieces, count, descs, peer, address, key,
                                          default_op_context(ep, context));
        },
    .readmsg = access_message<Direction::kRead>,
    .write =
        [](fid_ep* ep, const void* data, size_t size, void* desc, fi_addr_t peer, uint64_t address,
           uint64_t key, void* context) {
          return write_buffer(ep, data, size, desc, peer, address, key, default_op_context(ep, context));
        },
    .writev =
        [](fid_ep* ep, const iovec* pieces, void** descs, size_t count, fi_addr_t peer, uint64_t address,
           uint64_t key, void* context) {
          return access<Direction::kWrite>(ep, pieces, count, descs, peer, address, key,
                                           default_op_context(ep, context));
        },
    .writemsg = access_message<Direction::kWrite>,
    .inject = [](fid_ep* ep, const void* data, size_t size, fi_addr_t peer, uint64_t address,
                 uint64_t key) { return inject<kInjectFlags>(ep, data, size, peer, address, key, 0); },
    .writedata =
        [](fid_ep* ep, const void* data, size_t size, void* desc, uint64_t remote_data, fi_addr_t peer,
           uint64_t address, uint64_t key, void* context) {
          return write_buffer(ep, data, size, desc, peer, address, key,
                              default_op_context(ep, context, FI_REMOTE_CQ_DATA), remote_data);
        },
    .injectdata =
        [](fid_ep* ep, const void* data, size_t size, uint64_t remote_data, fi_addr_t peer, uint64_t address,
           uint64_t key) {
          return inject<kInjectFlags | FI_REMOTE_CQ_DATA>(ep, data, size, peer, address, key, remote_data);
        }};

}  // namespace weft
