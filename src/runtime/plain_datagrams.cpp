#include "runtime/plain_datagrams.h"

#include "transport/sockets.h"

namespace weft {

PlainDatagrams::PlainDatagrams(Endpoint& endpoint, const AddressTable& book, udp::DatagramSocket& socket)
    : endpoint_(endpoint), book_(book), socket_(socket) {
  socket.read_with(*this);
  endpoint.initiator.send_through(*this);
}

fi_addr_t PlainDatagrams::join(const Address& group, bool sends, bool receives) {
  socket_.check_group(group);
  auto membership = receives ? std::make_unique<udp::DatagramSocket::Membership>(socket_, group) : nullptr;
  groups_.emplace(next_group_, Group{group, sends, std::move(membership)});
  return next_group_++;
}

// The address itself tells a group from a peer, so FI_MULTICAST has nothing to add.
Address PlainDatagrams::destination_of(const Send& send) const {
  if (send.destination < kFirstGroup || send.destination >= next_group_) return book_.at(send.destination);
  const auto group = groups_.find(send.destination);
  if (group == groups_.end()) fail(FI_EINVAL, "the endpoint has left that multicast group");
  if (!group->second.sends) fail(FI_EACCES, "the multicast group was joined for receiving only");
  return group->second.address;
}

bool PlainDatagrams::post(TxContext& tx, const Send& send, const Buffer& source) {
  if (send.space != Space::kPlain) fail(FI_EOPNOTSUPP, "a plain datagram has no room for a tag");
  if ((send.op_context.flags & FI_REMOTE_CQ_DATA) != 0)
    fail(FI_EOPNOTSUPP, "a plain datagram has no room for CQ data");
  if ((send.op_context.flags & (FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE)) != 0) {
    fail(FI_EOPNOTSUPP, "nothing confirms the arrival of a plain datagram");
  }
  if (source.size() > limits::kDatagramSize) {
    fail(FI_EMSGSIZE, "a datagram holds at most {} bytes, not {}", limits::kDatagramSize, source.size());
  }
  boost::container::static_vector<iovec, limits::kPieces> pieces;
  std::array<HeapBytes, limits::kPieces> staging;
  for (size_t offset = 0; offset < source.size(); offset += pieces.back().iov_len)
    pieces.push_back(as_iovec(source.view(offset, source.size(), staging[pieces.size()])));

  tx.sinks.reserve(1);
  // Where nobody could try again, a full socket is one more place to lose a datagram.
  if (!socket_.send(destination_of(send), {pieces.data(), pieces.size()}) &&
      (send.op_context.flags & kUnbounded) == 0) {
    return false;
  }
  tx.sinks.succeed(send.op_context, kMessages, {{send.op_context.context, FI_SEND | FI_MSG, source.size()}},
                   source.size());
  return true;
}

void PlainDatagrams::on_datagram(const Address& sender, Bytes payload) {
  // Any receive takes any datagram, so while some are kept none is posted.
  if (endpoint_.rx.budget.exceeded()) {
    if (std::exchange(logged_drop_, true)) return;
    return endpoint_.rx.sinks.log().warn(FI_LOG_EP_DATA,
                                         "dropping datagrams: {} bytes of them wait for receives",
                                         endpoint_.rx.budget.spent());
  }
  if (!last_sender_ || last_sender_->address != sender) last_sender_ = endpoint_.directory.peer_at(sender);
  RxContext& rx = endpoint_.rx;
  rx.queue->deliver(rx, *last_sender_,
                    {0, 0, payload.size(), Envelope::flags_of(Space::kPlain), Space::kPlain}, payload);
}

}  // namespace weft
