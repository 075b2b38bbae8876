#include "base/net/address.h"

#include <rdma/fabric.h>

#include "input.h"

namespace weft::fuzz {
namespace {

void check_address(const Address& address) {
  require(address.well_formed() && address.fingerprint() != 0, "an accepted address is well formed");
  for (const uint32_t format : {FI_FORMAT_UNSPEC, FI_SOCKADDR, FI_ADDR_STR}) {
    std::vector<char> encoded(address.encoded_size(format));
    address.encode(format, encoded.data(), encoded.size());
    if (format == FI_ADDR_STR || address.is_ip())
      require(Address::decode(format, encoded.data(), encoded.size()) == address,
              "an address survives encoding");
  }
}

}  // namespace

// The same bytes as a string, as each format that a program may pass, and as a name off the wire.
void run(Input input) {
  if (const auto address = Address::parse(Input(input).text())) check_address(*address);
  if (const auto address = Input(input).take<Address>(); address.well_formed() && !address.empty())
    check_address(address);
  const Bytes bytes = input.bytes();
  for (const uint32_t format :
       {FI_FORMAT_UNSPEC, FI_SOCKADDR, FI_SOCKADDR_IN, FI_SOCKADDR_IN6, FI_ADDR_STR}) {
    if (const auto address = Address::decode(format, bytes.data(), bytes.size())) check_address(*address);
  }
}

}  // namespace weft::fuzz
