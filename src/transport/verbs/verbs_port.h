#pragma once

#include "transport/port.h"
#include "transport/verbs/connection_manager.h"
#include "transport/verbs/hub.h"

namespace weft::verbs {

// An address on the RDMA connection manager, whose port numbers are apart from tcp's.
class VerbsPort final : public Port, private Task {
 public:
  // Throws FI_EADDRINUSE if `address` is taken. Port number 0 picks a free one. Only with
  // Sharing::kOneLink may links be dialed on another poller, or leave for one.
  VerbsPort(Poller& poller, const Address& address, Hub::Sharing sharing);

  [[nodiscard]] Address address() const override { return address_; }
  [[nodiscard]] Poller& own_poller() const override { return poller(); }
  void listen() override;
  void accept_with(Acceptor& acceptor) override;
  void accept_waiting() noexcept override;
  std::unique_ptr<Link> dial(Poller& poller, const Address& peer, Clock::duration grace) const override;

 private:
  bool on_ready(Readiness events) override;
  void on_failure(const Failure& failure) noexcept override;

  void answer(ConnectionEvent request) noexcept;

  std::shared_ptr<Hubs> hubs_;
  EventChannel channel_;
  ConnectionId id_;
  Address address_;
  Acceptor* acceptor_ = nullptr;
  bool listening_ = false;
};

}  // namespace weft::verbs
