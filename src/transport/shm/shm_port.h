#pragma once

#include "transport/accept/listener.h"
#include "transport/port.h"

namespace weft::shm {

// Listens on an abstract Unix socket that is named after its address. Reaching that socket, with the same
// user at both ends, proves that a peer is local.
class ShmPort final : public Port {
 public:
  // Throws FI_EADDRINUSE if `address` is taken. Port number 0, or an empty name, picks a free one.
  ShmPort(Poller& poller, const Address& address);

  [[nodiscard]] Address address() const override { return address_; }
  [[nodiscard]] Poller& own_poller() const override { return listener_.poller(); }
  void listen() override { listener_.listen(); }
  void accept_with(Acceptor& acceptor) override;
  void accept_waiting() noexcept override { listener_.accept_waiting(); }
  std::unique_ptr<Link> dial(Poller& poller, const Address& peer, Clock::duration grace) const override;
  // Null unless a process of the same user listens at `peer` on this host.
  std::unique_ptr<Link> dial_if_local(Poller& poller, const Address& peer) const;

 private:
  Address address_;
  Listener listener_;
};

}  // namespace weft::shm
