#include "api/objects/calls/counted_calls.h"

#include <tuple>

#include "api/objects/calls/message_calls.h"
#include "api/objects/calls/rma_calls.h"
#include "api/objects/endpoint/endpoint_handle.h"

namespace weft {
namespace {

size_t total_size(const iovec* pieces, size_t count) {
  size_t size = 0;
  if (pieces == nullptr || count > limits::kPieces) return 0;  // the call will refuse them
  for (const iovec& piece : std::span(pieces, count)) size += piece.iov_len;
  return size;
}

// The first arguments of a call are a buffer, or a vector.
size_t size_in(const void* /*data*/, size_t size, auto... /*rest*/) { return size; }
size_t size_in(const iovec* pieces, void** /*descs*/, size_t count, auto... /*rest*/) {
  return total_size(pieces, count);
}

void count_message(fid_ep* ep, fi_addr_t peer, size_t size) {
  const EndpointHandle& handle = EndpointHandle::from(ep);
  const WorkerLock lock(handle);
  if (Session* session = handle.endpoint->directory.routed_session(peer)) session->count_message(size);
}

// `kPeer` is the place of the destination among the arguments after `ep`.
template <auto& kTable, auto kCall, size_t kPeer, class... Args>
ssize_t counted_call(fid_ep* ep, Args... args) {
  const size_t size = size_in(args...);
  const ssize_t result = (kTable.*kCall)(ep, args...);
  if (result == 0) count_message(ep, std::get<kPeer>(std::tuple(args...)), size);
  return result;
}

template <auto& kTable, auto kCall, class Message>
ssize_t counted_message(fid_ep* ep, const Message* message, uint64_t flags) {
  if (message == nullptr) return (kTable.*kCall)(ep, message, flags);
  // Another thread may reap the completion, and free the message, before the call has returned.
  const fi_addr_t peer = message->addr;
  const size_t size = total_size(message->msg_iov, message->iov_count);
  const ssize_t result = (kTable.*kCall)(ep, message, flags);
  if (result == 0) count_message(ep, peer, size);
  return result;
}

template <auto& kTable, class Table = std::remove_reference_t<decltype(kTable)>>
Table with_counted_sends() {
  Table table = kTable;
  table.send = counted_call<kTable, &Table::send, 3>;
  table.sendv = counted_call<kTable, &Table::sendv, 3>;
  table.sendmsg = counted_message<kTable, &Table::sendmsg>;
  table.inject = counted_call<kTable, &Table::inject, 2>;
  table.senddata = counted_call<kTable, &Table::senddata, 4>;
  table.injectdata = counted_call<kTable, &Table::injectdata, 3>;
  return table;
}

fi_ops_rma with_counted_writes() {
  fi_ops_rma table = rma_calls;
  table.write = counted_call<rma_calls, &fi_ops_rma::write, 3>;
  table.writev = counted_call<rma_calls, &fi_ops_rma::writev, 3>;
  table.writemsg = counted_message<rma_calls, &fi_ops_rma::writemsg>;
  table.inject = counted_call<rma_calls, &fi_ops_rma::inject, 2>;
  table.writedata = counted_call<rma_calls, &fi_ops_rma::writedata, 4>;
  table.injectdata = counted_call<rma_calls, &fi_ops_rma::injectdata, 3>;
  return table;
}

}  // namespace

void use_counted_calls(fid_ep& ep) {
  static fi_ops_msg messages = with_counted_sends<message_calls>();
  static fi_ops_tagged tagged = with_counted_sends<tagged_calls>();
  static fi_ops_rma writes = with_counted_writes();
  ep.msg = &messages;
  ep.tagged = &tagged;
  ep.rma = &writes;
}

}  // namespace weft
