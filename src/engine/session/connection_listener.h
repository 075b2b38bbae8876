#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "base/log/log.h"
#include "engine/wire/codec.h"
#include "transport/port.h"

namespace weft {

// A peer that asks for a connection. Its link belongs to no poller until somebody answers.
struct IncomingConnection {
  std::unique_ptr<Link> link;
  wire::Hello hello;
  // As the peer says. Behind a port forward, it is no address of ours.
  std::optional<Address> called;
  std::vector<std::byte> user_data;
};

// Sends the rejection and lets the link go.
void reject(IncomingConnection incoming, Poller& poller, Bytes user_data);

// A passive endpoint's part of the engine: it hears each new link's greeting and passes the request on.
class ConnectionListener final : public Acceptor {
 public:
  using Handler = std::function<void(IncomingConnection)>;

  ConnectionListener(const Log& log, Handler handler) : log_(log), handler_(std::move(handler)) {}

  void on_link(std::unique_ptr<Link> link) override;

 private:
  class Greeter final : public Task, public Listed<>, private LinkUser {
   public:
    Greeter(ConnectionListener& listener, std::unique_ptr<Link> link);

   private:
    void on_frame(Bytes header, Bytes payload) override;
    void on_room() override {}
    void on_end(const Failure& cause) noexcept override;
    bool poll() override;
    void on_failure(const Failure& failure) noexcept override { on_end(failure); }

    ConnectionListener& listener_;
    IncomingConnection incoming_;
    bool greeted_ = false;
    std::optional<Failure> end_;
  };

  const Log& log_;
  Handler handler_;
  OwningList<Greeter> greeters_;
};

}  // namespace weft
