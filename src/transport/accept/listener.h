#pragma once

#include <functional>

#include "base/event/poller.h"
#include "transport/accept/lobby.h"
#include "transport/port.h"
#include "transport/redial.h"

namespace weft {

// Accepts connections on a bound stream socket. While descriptors or memory are short, or the lobby is full,
// the connections stay in the kernel's backlog and it tries again later.
class Listener final : public Task {
 public:
  // If it throws for a shortage, it must not have used the socket, and is later given the same again.
  using Handler = std::function<void(Descriptor)>;

  Listener(Poller& poller, Descriptor socket);

  void listen() const;
  // `acceptor` hears when descriptors are lacking.
  void accept_with(Handler handler, Acceptor& acceptor);
  void accept_waiting() noexcept;
  [[nodiscard]] int socket() const { return descriptor(); }
  // For the links that the handler makes.
  Lobby& lobby() { return lobby_; }

 private:
  bool poll() override;
  bool on_ready(Readiness events) override;
  void on_timer() override;
  void on_failure(const Failure& failure) noexcept override;

  // Returns whether more may be accepted at once.
  bool accept_one();
  void hand_over(Descriptor connection);
  void await_arrivals() noexcept;
  void pause() noexcept;

  Handler handler_;
  Acceptor* acceptor_ = nullptr;
  Lobby lobby_;
  // A connection that the handler was too short of something to take.
  Descriptor held_;
  Redial pacing_;
};

}  // namespace weft
