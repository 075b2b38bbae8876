#pragma once

#include <unordered_map>
#include <unordered_set>

#include "transport/accept/lobby.h"
#include "transport/port.h"
#include "transport/udp/socket.h"
#include "transport/udp/wire.h"

namespace weft::udp {

// Makes a link for each hello, resets the connections that it does not know, and drops everything else.
class UdpPort final : public Port, private Task {
 public:
  // Throws FI_EADDRINUSE if `address` is taken. Port number 0 picks a free one.
  UdpPort(Poller& poller, const Address& address);

  [[nodiscard]] Address address() const override { return address_; }
  [[nodiscard]] Poller& own_poller() const override { return poller(); }
  // Hellos wait in the socket from the moment it is bound.
  void listen() override {}
  void accept_with(Acceptor& acceptor) override;
  void accept_waiting() noexcept override;
  std::unique_ptr<Link> dial(Poller& poller, const Address& peer, Clock::duration grace) const override;

 private:
  bool on_ready(Readiness events) override;
  void on_failure(const Failure& failure) noexcept override;

  bool take_one();
  void accept(const Arrival& arrival, uint64_t id, const Offer& offer);
  [[nodiscard]] bool has_link(uint64_t id) const;
  void send_reset(const Arrival& arrival, uint64_t id) const;

  Address address_;
  Acceptor* acceptor_ = nullptr;
  // A hello is repeated until it is answered, and only its first copy may make a link.
  std::unordered_map<uint64_t, std::weak_ptr<const uint64_t>> links_;
  size_t prune_at_ = 0;
  // The fingerprints of the addresses whose datagrams have been dropped with a log line.
  std::unordered_set<uint64_t> strangers_;
  Lobby lobby_;
};

}  // namespace weft::udp
