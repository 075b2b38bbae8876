// How active and passive endpoints get their addresses.
#pragma once

#include <memory>

#include "api/objects/av/address_format.h"
#include "api/provider_table.h"
#include "runtime/transport_selector.h"
#include "transport/udp/datagram_socket.h"

namespace weft {

// An endpoint's address. It is bound as late as possible, so that fi_setname can still change it.
// Everything here needs the endpoint's lock.
class Naming {
 public:
  // `domain_info` supplies the authorisation key if `info` has none.
  Naming(const Provider& provider, const fi_info& info, const fi_info& domain_info);

  // An endpoint has a socket if it is for plain datagrams, and otherwise a selector. Both bind on first use.
  [[nodiscard]] bool plain() const { return plain_; }
  udp::DatagramSocket& socket(Poller& poller);
  TransportSelector& selector(Poller& poller);
  // What fi_getname returns: the bound address, with a real host in place of the wildcard.
  const Address& name(Poller& poller);
  // The name of a client that connects to `peer`, which it then keeps.
  const Address& name_toward(Poller& poller, const Address& peer);
  // The name of a listener for a client that has `called` it by that address.
  [[nodiscard]] Address name_when_called(const Address& called) const;
  // Empty before the first name().
  [[nodiscard]] const Address& known_name() const { return name_; }
  // An accepted connection binds nothing, and takes the name at which its passive endpoint was called.
  void borrow(const Address& name) { name_ = name; }
  // Lets go of the address, so that another endpoint can take it, and returns it.
  Address release() noexcept;

  void set(Poller& poller, const void* address, size_t size);
  int get(Poller& poller, void* address, size_t* size);
  // As fi_getname and fi_getpeer do.
  int write(const Address& value, void* address, size_t* size) const;

  void ask_for(const Address& address) { options_.address = address; }
  void never_listen() { options_.client = true; }
  void allow_moving_links() { options_.movable_links = true; }
  void forbid_shared_memory();
  [[nodiscard]] bool uses_shared_memory() const { return options_.carriers.shm; }
  [[nodiscard]] const std::string& auth_key() const { return options_.key; }
  [[nodiscard]] Address decode_peer(const void* address) const {
    return weft::decode_peer(provider_, format_, address);
  }

 private:
  [[nodiscard]] std::unique_ptr<TransportSelector> bind_selector(Poller& poller);
  [[nodiscard]] Address default_host(int family) const;
  [[nodiscard]] Address address_to_bind() const;
  [[nodiscard]] Address name_for(const Address& bound) const;

  const Provider& provider_;
  uint32_t format_;
  std::string domain_name_;
  TransportSelector::Options options_;
  bool plain_;
  std::unique_ptr<TransportSelector> selector_;
  std::unique_ptr<udp::DatagramSocket> socket_;
  Address name_;
  // How the program wrote the name that it asked for, which is how it gets it back.
  std::string spelling_;
  // Whether that is the name of a node, from which other endpoints may be opened too.
  bool shares_node_ = false;
};

}  // namespace weft
