#include "api/objects/calls/collective_calls.h"

#include "api/objects/calls/posting.h"
#include "api/objects/endpoint/endpoint_object.h"

namespace weft {
namespace {

using collective::Call;

// Small enough that the sizes of an operation's staging copies add up without overflow.
constexpr size_t kLargestArray = limits::kMessageSize / 4;

bool reduces(fi_collective_op operation) {
  return operation == FI_ALLREDUCE || operation == FI_REDUCE || operation == FI_REDUCE_SCATTER;
}

bool has_root(fi_collective_op operation) {
  return operation == FI_BROADCAST || operation == FI_REDUCE || operation == FI_SCATTER ||
         operation == FI_GATHER;
}

bool supported(fi_collective_op operation, fi_op op, fi_datatype datatype) {
  if (static_cast<unsigned>(operation) > FI_GATHER) return false;
  if (reduces(operation)) return arithmetic::reducible(op, datatype);
  return operation == FI_BARRIER || arithmetic::element_size(datatype) != 0;
}

// The arguments of any of the calls. Either `count` is given, and the vectors are single pieces of whatever
// length it implies, or it follows from the vectors.
struct Request {
  fi_collective_op operation;
  fi_addr_t group;
  void* context;
  uint64_t flags;
  fi_datatype datatype = FI_VOID;
  fi_op op = FI_NOOP;
  fi_addr_t root = FI_ADDR_NOTAVAIL;
  std::optional<size_t> count;
  Elements input;
  Elements output;
};

collective::Group& group_at(EndpointHandle& handle, fi_addr_t address) {
  collective::Group* group = owner_of(handle)->collectives().find(address);
  if (group == nullptr) {
    fail(FI_EINVAL, "{:#x} is not what fi_mc_addr gives for an open group of this endpoint", address);
  }
  return *group;
}

size_t count_of(const Request& request, const collective::Shape& shape) {
  if (request.count) return *request.count;
  const Elements own = request.operation == FI_SCATTER ? request.output : request.input;
  const size_t elements = buffer_of(own, shape.element_size).size() / shape.element_size;
  if (request.operation != FI_ALLTOALL) return elements;
  if (elements % shape.members != 0) {
    fail(FI_EINVAL, "{} elements cannot be shared out among {} members", elements, shape.members);
  }
  return elements / shape.members;
}

Buffer buffer_for(const Request& request, Elements vector, size_t size, size_t element_size) {
  if (size == 0) return {};
  if (request.count)
    return {&required(static_cast<std::byte*>(vector.pieces->addr), "a buffer"), size,
            MemoryDescriptor::from_api(vector.descs, 0)};
  Buffer buffer = buffer_of(vector, element_size);
  if (buffer.size() < size)
    fail(FI_ETOOSMALL, "a vector has {} bytes, but {} are needed", buffer.size(), size);
  return buffer;
}

// Needs the handle's lock.
Call call_of(EndpointHandle& handle, const Request& request) {
  const fi_collective_op operation = request.operation;
  Call call{&handle.tx().sinks, {request.context, request.flags & kOperationFlags}};
  if (!supported(operation, request.op, request.datatype)) {
    fail(FI_EOPNOTSUPP, "collective {} does not have operation {} on datatype {}",
         static_cast<int>(operation), static_cast<int>(request.op), static_cast<int>(request.datatype));
  }
  collective::Shape& shape = call.shape;
  shape = group_at(handle, request.group)
              .shape(operation, has_root(operation) ? std::optional(request.root) : std::nullopt);
  if (operation == FI_BARRIER) return call;

  shape.element_size = arithmetic::element_size(request.datatype);
  shape.count = count_of(request, shape);
  if (shape.count > kLargestArray / shape.element_size / shape.members) {
    fail(FI_EMSGSIZE, "{} elements are too many for a collective operation", shape.count);
  }
  if (reduces(operation)) {
    call.op = request.op;
    call.datatype = request.datatype;
  }
  call.input = buffer_for(request, request.input, shape.input_size(), shape.element_size);
  call.output = buffer_for(request, operation == FI_BROADCAST ? request.input : request.output,
                           shape.output_size(), shape.element_size);
  return call;
}

bool start(EndpointHandle& handle, fi_addr_t group, const Call& call) {
  return owner_of(handle)->collectives().post(group_at(handle, group), call, handle.tx().depth);
}

ssize_t post(fid_ep* ep, const Request& request) {
  if ((request.flags & FI_TRIGGER) == 0) {
    return post_to(
        ep, [&](EndpointHandle& handle) { return start(handle, request.group, call_of(handle, request)); });
  }
  return post_triggered(ep, [&](EndpointHandle& handle) {
    const WorkerLock lock(handle);
    Call call = call_of(handle, request);
    return Postponed{handle, call.op_context, FI_COLLECTIVE,
                     [&handle, group = request.group, call](const OpContext& op_context) mutable {
                       call.op_context = op_context;
                       start(handle, group, call);
                     }};
  });
}

// For the calls that take plain buffers.
ssize_t post_buffers(fid_ep* ep, const void* input, void* desc, void* output, void* output_desc, size_t count,
                     Request request) {
  const fi_ioc input_piece{const_cast<void*>(input)};
  const fi_ioc output_piece{output};
  request.count = count;
  request.input = {&input_piece, &desc, 1};
  request.output = {&output_piece, &output_desc, 1};
  return post(ep, request);
}

ssize_t barrier_with_flags(fid_ep* ep, fi_addr_t group, uint64_t flags, void* context) {
  return post_buffers(ep, nullptr, nullptr, nullptr, nullptr, 0, {FI_BARRIER, group, context, flags});
}

// The only call without flags of its own.
ssize_t barrier(fid_ep* ep, fi_addr_t group, void* context) {
  return barrier_with_flags(ep, group, EndpointHandle::from(ep).transmit_flags, context);
}

ssize_t broadcast(fid_ep* ep, void* data, size_t count, void* desc, fi_addr_t group, fi_addr_t root,
                  fi_datatype datatype, uint64_t flags, void* context) {
  return post_buffers(ep, data, desc, data, desc, count,
                      {FI_BROADCAST, group, context, flags, datatype, FI_NOOP, root});
}

ssize_t reduce(fid_ep* ep, const void* input, size_t count, void* desc, void* output, void* output_desc,
               fi_addr_t group, fi_addr_t root, fi_datatype datatype, fi_op op, uint64_t flags,
               void* context) {
  return post_buffers(ep, input, desc, output, output_desc, count,
                      {FI_REDUCE, group, context, flags, datatype, op, root});
}

template <fi_collective_op kOperation>
ssize_t reduce_for_all(fid_ep* ep, const void* input, size_t count, void* desc, void* output,
                       void* output_desc, fi_addr_t group, fi_datatype datatype, fi_op op, uint64_t flags,
                       void* context) {
  return post_buffers(ep, input, desc, output, output_desc, count,
                      {kOperation, group, context, flags, datatype, op});
}

template <fi_collective_op kOperation>
ssize_t move_with_root(fid_ep* ep, const void* input, size_t count, void* desc, void* output,
                       void* output_desc, fi_addr_t group, fi_addr_t root, fi_datatype datatype,
                       uint64_t flags, void* context) {
  return post_buffers(ep, input, desc, output, output_desc, count,
                      {kOperation, group, context, flags, datatype, FI_NOOP, root});
}

template <fi_collective_op kOperation>
ssize_t move_among_all(fid_ep* ep, const void* input, size_t count, void* desc, void* output,
                       void* output_desc, fi_addr_t group, fi_datatype datatype, uint64_t flags,
                       void* context) {
  return post_buffers(ep, input, desc, output, output_desc, count,
                      {kOperation, group, context, flags, datatype});
}

ssize_t post_message(fid_ep* ep, const fi_msg_collective* message, fi_ioc* results, void** result_descs,
                     size_t result_count, uint64_t flags) {
  if (message == nullptr)
    return EndpointHandle::from(ep).log().refuse(FI_EINVAL, FI_LOG_EP_DATA, "the message is null");
  return post(ep, {message->coll,
                   message->coll_addr,
                   message->context,
                   flags,
                   message->datatype,
                   message->op,
                   message->root_addr,
                   std::nullopt,
                   {message->msg_iov, message->desc, message->iov_count},
                   {results, result_descs, result_count}});
}

}  // namespace

constinit fi_ops_collective collective_calls{.size = sizeof collective_calls,
                                             .barrier = barrier,
                                             .broadcast = broadcast,
                                             .alltoall = move_among_all<FI_ALLTOALL>,
                                             .allreduce = reduce_for_all<FI_ALLREDUCE>,
                                             .allgather = move_among_all<FI_ALLGATHER>,
                                             .reduce_scatter = reduce_for_all<FI_REDUCE_SCATTER>,
                                             .reduce = reduce,
                                             .scatter = move_with_root<FI_SCATTER>,
                                             .gather = move_with_root<FI_GATHER>,
                                             .msg = post_message,
                                             .barrier2 = barrier_with_flags};

int query_collective(Domain& domain, fi_collective_op operation, fi_collective_attr* attr, uint64_t flags) {
  // The manual gives FI_SCATTER as a flag, although it is an operation's number.
  if (flags != 0 && flags != FI_SCATTER)
    fail(FI_EBADFLAGS, "a collective query does not take the flags {:#x}", flags);
  if (required(attr, "attr").mode != 0) fail(FI_EINVAL, "the mode of a collective is reserved and must be 0");
  if (domain.is_for_plain_datagrams() ||
      !supported(flags == FI_SCATTER ? FI_REDUCE_SCATTER : operation, attr->op, attr->datatype))
    return -FI_EOPNOTSUPP;
  const size_t size = operation == FI_BARRIER ? 0 : arithmetic::element_size(attr->datatype);
  attr->datatype_attr = {.count = size == 0 ? 0 : kLargestArray / limits::kGroupSize / size, .size = size};
  attr->max_members = limits::kGroupSize;
  return 0;
}

}  // namespace weft
