#pragma once

#include <memory>

#include "base/net/interfaces.h"
#include "transport/link.h"

namespace weft {

// Where on its host an endpoint takes wake-ups (wake_socket.h).
using WakeId = uint32_t;
inline constexpr WakeId kNoWakeId = 0;
using Waker = void (*)(const Address& peer, WakeId id) noexcept;

class Acceptor {
 public:
  // Must attach a user to `link`, or let it go.
  virtual void on_link(std::unique_ptr<Link> link) = 0;
  // A link cannot be accepted until a descriptor is free.
  virtual void on_lack_of_descriptors() noexcept {}

 protected:
  ~Acceptor() = default;
};

// An endpoint's place on a transport: it holds an address, and links start from it and arrive at it.
// Links outlive their port.
class Port {
 public:
  Port() = default;
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  virtual ~Port() = default;

  // The address as bound: it has a port number, but its host may be the wildcard.
  [[nodiscard]] virtual Address address() const = 0;
  // If that is the wildcard, the address at which `peer` would reach the port.
  [[nodiscard]] std::optional<Address> address_toward(const Address& peer) const {
    return routed_address(address(), peer);
  }
  // Where the port itself runs, and where the links that it accepts start.
  [[nodiscard]] virtual Poller& own_poller() const = 0;
  // From now on dialers are not refused; they wait for accept_with().
  virtual void listen() = 0;
  virtual void accept_with(Acceptor& acceptor) = 0;
  // Hands over the links that are waiting, without waiting for the poller to notice them.
  virtual void accept_waiting() noexcept = 0;
  // A link on `poller` that retries a refusal for `grace` before it ends. This reads only what never changes
  // in the port, so it needs the lock of `poller` and not that of the port's own.
  virtual std::unique_ptr<Link> dial(Poller& poller, const Address& peer, Clock::duration grace) const = 0;
  // The same for a link whose first frame will name receive context `lane` in its third byte. A port that
  // puts a frame of its own first has to know that.
  virtual std::unique_ptr<Link> dial_lane(Poller& poller, const Address& peer, uint8_t /*lane*/,
                                          Clock::duration grace) const {
    return dial(poller, peer, grace);
  }
  // While the result lasts, dialers are not refused even though the port has closed. Null if it cannot do
  // that.
  [[nodiscard]] virtual std::shared_ptr<void> hold_address() const { return nullptr; }

  // What peers need in order to wake us. Neither of these needs the port's lock.
  [[nodiscard]] virtual WakeId wake_id(const Link& /*for_peer_on*/) const { return kNoWakeId; }
  // Asks the peer's progress thread to look at its links.
  virtual void wake(const Address& /*peer*/, WakeId /*id*/) const noexcept {}
  // The same, more slowly, for a link that outlives the port. Null if wake() does nothing.
  [[nodiscard]] virtual Waker lasting_waker() const { return nullptr; }
};

}  // namespace weft
