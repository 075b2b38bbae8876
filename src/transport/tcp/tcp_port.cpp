#include "transport/tcp/tcp_port.h"

#include "transport/tcp/socket.h"

namespace weft::tcp {

TcpPort::TcpPort(Poller& poller, const Address& address, const Terms& terms, bool client)
    : TcpPort(poller, client ? bind_socket(address) : bind_listener(address), terms, client) {}

TcpPort::TcpPort(Poller& poller, Descriptor socket, const Terms& terms, bool client)
    : terms_(terms),
      client_(client),
      address_(local_address(socket.get())),
      listener_(poller, std::move(socket)) {}

void TcpPort::accept_with(Acceptor& acceptor) {
  listener_.accept_with([this, &acceptor](Descriptor socket) {
    acceptor.on_link(
        listener_.lobby().enter(std::make_unique<TcpLink>(listener_.poller(), std::move(socket), terms_)));
  });
}

std::unique_ptr<Link> TcpPort::dial(Poller& poller, const Address& peer, Clock::duration grace) const {
  if (peer.kind() == Address::Kind::kName) fail(FI_EHOSTUNREACH, "tcp cannot reach a shm name");
  Descriptor bound = client_ && peer.family() == address_.family() ? bind_socket(address_) : Descriptor();
  return std::make_unique<TcpLink>(poller, peer, grace, terms_, std::move(bound));
}

}  // namespace weft::tcp
