#include "transport/udp/wire.h"

namespace weft::udp {

Header read_header(Bytes datagram) {
  check_preamble(datagram);
  if (datagram.size() < sizeof(Header)) {
    fail(FI_EPROTO, "a datagram of {} bytes is shorter than its header", datagram.size());
  }
  return load<Header>(datagram.data());
}

Offer read_offer(Bytes body) {
  if (body.size() != sizeof(Offer)) fail(FI_EPROTO, "a greeting has a body of {} bytes", body.size());
  const auto offer = load<Offer>(body.data());
  if (offer.max_datagram < kSmallestDatagram || offer.window < offer.max_datagram) {
    fail(FI_EPROTO, "a greeting offers datagrams of {} bytes and a window of {}", offer.max_datagram,
         offer.window);
  }
  return offer;
}

std::optional<uint64_t> connection_of(Bytes datagram) {
  if (datagram.size() < offsetof(Header, serial)) return std::nullopt;
  if (load<Preamble>(datagram.data()).magic != Preamble{}.magic) return std::nullopt;
  return load<uint64_t>(datagram.data() + offsetof(Header, connection));
}

}  // namespace weft::udp
