#pragma once

#include <map>

#include "engine/endpoint/endpoint.h"
#include "transport/udp/datagram_socket.h"

namespace weft {

// Makes an endpoint speak FI_PROTO_UDP: each message is one datagram with no header, so there are no links,
// and only the endpoint's receive queue, sinks and address book are at work. It needs the endpoint's lock.
class PlainDatagrams final : private DatagramSender, private udp::DatagramReader {
 public:
  // What is kept of datagrams that came before their receive; later ones are dropped.
  static constexpr size_t kBudget = size_t{4} << 20;

  // The three must outlive it.
  PlainDatagrams(Endpoint& endpoint, const AddressTable& book, udp::DatagramSocket& socket);

  // Returns the address to send to, which is in no address book.
  fi_addr_t join(const Address& group, bool sends, bool receives);
  void leave(fi_addr_t group) noexcept { groups_.erase(group); }

 private:
  static constexpr fi_addr_t kFirstGroup = fi_addr_t{1} << 40;

  struct Group {
    Address address;
    bool sends;
    std::unique_ptr<udp::DatagramSocket::Membership> membership;
  };

  bool post(TxContext& tx, const Send& send, const Buffer& source) override;
  void on_datagram(const Address& sender, Bytes payload) override;
  [[nodiscard]] Address destination_of(const Send& send) const;

  Endpoint& endpoint_;
  const AddressTable& book_;
  udp::DatagramSocket& socket_;
  std::map<fi_addr_t, Group> groups_;
  fi_addr_t next_group_ = kFirstGroup;
  // Datagrams come in runs from one sender.
  Ref<Peer> last_sender_;
  bool logged_drop_ = false;
};

}  // namespace weft
