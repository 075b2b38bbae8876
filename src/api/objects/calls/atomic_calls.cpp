#include "api/objects/calls/atomic_calls.h"

#include "api/objects/calls/posting.h"

namespace weft {
namespace {

using arithmetic::Form;

size_t checked_element_size(Form form, uint32_t op, uint32_t datatype) {
  if (!arithmetic::supported(form, op, datatype))
    fail(FI_EOPNOTSUPP, "this call does not have atomic operation {} on type {}", op, datatype);
  return arithmetic::element_size(datatype);
}

// One buffer of a call that takes no vectors.
struct Array {
  const void* data = nullptr;
  void* desc = nullptr;
};

// The last arguments of every call that takes no fi_msg_atomic.
struct Target {
  fi_addr_t peer;
  uint64_t address;
  uint64_t key;
  fi_datatype datatype;
  fi_op op;
  void* context;
};

ssize_t update_vectors(fid_ep* ep, Form form, Elements operand, Elements compare, Elements result,
                       const Target& target) {
  return post_described(ep, EndpointHandle::from(ep).transmit_flags, [&](const EndpointHandle& handle) {
    // The engine cuts the remote side to the length of the local one.
    const fi_rma_ioc remote{target.address, limits::kAtomicSize, target.key};
    const fi_msg_atomic message{operand.pieces,  operand.descs, operand.count, target.peer, &remote, 1,
                                target.datatype, target.op,     target.context};
    return update_of(form, message, compare, result, handle.transmit_flags);
  });
}

ssize_t update_buffers(fid_ep* ep, Form form, Array operand, Array compare, Array result, size_t count,
                       const Target& target, bool injects = false) {
  const uint64_t flags = injects ? kInjectFlags : EndpointHandle::from(ep).transmit_flags;
  return post_described(ep, flags, [&](const EndpointHandle&) {
    const size_t size = bytes_in(count, checked_element_size(form, target.op, target.datatype));
    const auto array = [&](Array elements, bool used) {
      if (used && elements.data == nullptr && count != 0)
        fail(FI_EINVAL, "a buffer of {} elements is null", count);
      return used ? Buffer(elements.data, size, MemoryDescriptor::from_api(elements.desc)) : Buffer();
    };
    AtomicUpdate update{target.peer,
                        {target.context, flags},
                        form,
                        target.op,
                        target.datatype,
                        0,
                        array(operand, target.op != FI_ATOMIC_READ),
                        array(compare, form == Form::kCompare),
                        array(result, form != Form::kPlain),
                        Segments()};
    update.remote.push_back({target.address, size, target.key});
    return update;
  });
}

[[gnu::always_inline]] inline ssize_t update_plainly(fid_ep* ep, Array operand, size_t count,
                                                     const Target& target, bool injects) {
  const auto attempt = [&](const EndpointHandle& handle) __attribute__((always_inline)) {
    const size_t size = count * arithmetic::element_size(target.datatype);
    const QuickAtomic update{
        {target.address, size, target.key},
        0,
        wire::atomic_op(static_cast<uint16_t>(Form::kPlain), target.op, target.datatype)};
    return size <= limits::kAtomicSize &&
           handle.try_update(target.peer, {target.context, injects ? kInjectFlags : handle.transmit_flags},
                             update, bytes_at(operand.data, size));
  };
  if (operand.data != nullptr && MemoryDescriptor::surely_host(operand.desc) &&
      count <= limits::kAtomicSize && arithmetic::supported(Form::kPlain, target.op, target.datatype) &&
      try_quickly(ep, attempt))
    return 0;
  return update_buffers(ep, Form::kPlain, operand, {}, {}, count, target, injects);
}

ssize_t update_message(fid_ep* ep, Form form, const fi_msg_atomic* message, Elements compare, Elements result,
                       uint64_t flags) {
  return post_described(ep, flags, [&](const EndpointHandle&) {
    return update_of(form, required(message, "the message"), compare, result, flags);
  });
}

size_t most_atomic_elements(fi_datatype datatype) {
  return limits::kAtomicSize / arithmetic::element_size(datatype);
}

template <Form kForm>
int validate(fid_ep* ep, fi_datatype datatype, fi_op op, size_t* count) {
  if (EndpointHandle::from(ep).domain().is_for_plain_datagrams() ||
      !arithmetic::supported(kForm, op, datatype))
    return -FI_EOPNOTSUPP;
  if (count != nullptr) *count = most_atomic_elements(datatype);
  return 0;
}

}  // namespace

AtomicUpdate update_of(Form form, const fi_msg_atomic& message, Elements compare, Elements result,
                       uint64_t flags) {
  const uint32_t op = message.op;
  const uint32_t datatype = message.datatype;
  const size_t size = checked_element_size(form, op, datatype);
  if ((flags & FI_TAGGED) != 0) fail(FI_EBADFLAGS, "atomics on tagged receive buffers are not offered");
  if (message.rma_iov_count > limits::kPieces)
    fail(FI_EINVAL, "a remote vector has more than {} pieces", limits::kPieces);
  if (message.rma_iov_count != 0) required(message.rma_iov, "the remote vector");

  AtomicUpdate update{
      message.addr,
      transmit_op_context(message.context, flags),
      form,
      op,
      datatype,
      message.data,
      op == FI_ATOMIC_READ ? Buffer() : buffer_of({message.msg_iov, message.desc, message.iov_count}, size),
      form == Form::kCompare ? buffer_of(compare, size) : Buffer(),
      form == Form::kPlain ? Buffer() : buffer_of(result, size)};
  for (const fi_rma_ioc& piece : std::span(message.rma_iov, message.rma_iov_count)) {
    update.remote.push_back({piece.addr, bytes_in(piece.count, size), piece.key});
  }
  return update;
}

int query_atomic(Domain& domain, fi_datatype datatype, fi_op op, fi_atomic_attr* attr, uint64_t flags) {
  if ((flags & FI_TAGGED) != 0) fail(FI_EOPNOTSUPP, "atomics on tagged receive buffers are not offered");
  if (flags != 0 && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC) {
    fail(FI_EBADFLAGS, "an atomic query takes FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC or neither");
  }
  const Form form = flags == 0 ? Form::kPlain : flags == FI_FETCH_ATOMIC ? Form::kFetch : Form::kCompare;
  if (domain.is_for_plain_datagrams() || !arithmetic::supported(form, op, datatype)) return -FI_EOPNOTSUPP;
  if (attr != nullptr)
    *attr = {.count = most_atomic_elements(datatype), .size = arithmetic::element_size(datatype)};
  return 0;
}

constinit fi_ops_atomic atomic_calls{
    .size = sizeof atomic_calls,
    .write =
        [](fid_ep* ep, const void* operand, size_t count, void* desc, fi_addr_t peer, uint64_t address,
           uint64_t key, fi_datatype type, fi_op op, void* context) {
          return update_plainly(ep, {operand, desc}, count, {peer, address, key, type, op, context}, false);
        },
    .writev =
        [](fid_ep* ep, const fi_ioc* operand, void** descs, size_t count, fi_addr_t peer, uint64_t address,
           uint64_t key, fi_datatype type, fi_op op, void* context) {
          return update_vectors(ep, Form::kPlain, {operand, descs, count}, {}, {},
                                {peer, address, key, type, op, context});
        },
    .writemsg = [](fid_ep* ep, const fi_msg_atomic* message,
                   uint64_t flags) { return update_message(ep, Form::kPlain, message, {}, {}, flags); },
    .inject =
        [](fid_ep* ep, const void* operand, size_t count, fi_addr_t peer, uint64_t address, uint64_t key,
           fi_datatype type, fi_op op) {
          return update_plainly(ep, {operand}, count, {peer, address, key, type, op, nullptr}, true);
        },
    .readwrite =
        [](fid_ep* ep, const void* operand, size_t count, void* desc, void* result, void* result_desc,
           fi_addr_t peer, uint64_t address, uint64_t key, fi_datatype type, fi_op op, void* context) {
          return update_buffers(ep, Form::kFetch, {operand, desc}, {}, {result, result_desc}, count,
                                {peer, address, key, type, op, context});
        },
    .readwritev =
        [](fid_ep* ep, const fi_ioc* operand, void** descs, size_t count, fi_ioc* result, void** result_descs,
           size_t results, fi_addr_t peer, uint64_t address, uint64_t key, fi_datatype type, fi_op op,
           void* context) {
          return update_vectors(ep, Form::kFetch, {operand, descs, count}, {},
                                {result, result_descs, results}, {peer, address, key, type, op, context});
        },
    .readwritemsg =
        [](fid_ep* ep, const fi_msg_atomic* message, fi_ioc* result, void** result_descs, size_t results,
           uint64_t flags) {
          return update_message(ep, Form::kFetch, message, {}, {result, result_descs, results}, flags);
        },
    .compwrite =
        [](fid_ep* ep, const void* operand, size_t count, void* desc, const void* compare, void* compare_desc,
           void* result, void* result_desc, fi_addr_t peer, uint64_t address, uint64_t key, fi_datatype type,
           fi_op op, void* context) {
          return update_buffers(ep, Form::kCompare, {operand, desc}, {compare, compare_desc},
                                {result, result_desc}, count, {peer, address, key, type, op, context});
        },
    .compwritev =
        [](fid_ep* ep, const fi_ioc* operand, void** descs, size_t count, const fi_ioc* compare,
           void** compare_descs, size_t compares, fi_ioc* result, void** result_descs, size_t results,
           fi_addr_t peer, uint64_t address, uint64_t key, fi_datatype type, fi_op op, void* context) {
          return update_vectors(ep, Form::kCompare, {operand, descs, count},
                                {compare, compare_descs, compares}, {result, result_descs, results},
                                {peer, address, key, type, op, context});
        },
    .compwritemsg =
        [](fid_ep* ep, const fi_msg_atomic* message, const fi_ioc* compare, void** compare_descs,
           size_t compares, fi_ioc* result, void** result_descs, size_t results, uint64_t flags) {
          return update_message(ep, Form::kCompare, message, {compare, compare_descs, compares},
                                {result, result_descs, results}, flags);
        },
    .writevalid = validate<Form::kPlain>,
    .readwritevalid = validate<Form::kFetch>,
    .compwritevalid = validate<Form::kCompare>};

}  // namespace weft
