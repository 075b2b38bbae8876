#pragma once

#include <rdma/fabric.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "base/config/settings.h"
#include "base/log/log.h"
#include "base/net/address.h"
#include "transport/carriers.h"

namespace weft {

struct Interface;
struct Provider;

// An endpoint type that a provider offers.
struct EndpointKind {
  fi_ep_type type = FI_EP_UNSPEC;  // Unspecified in the unused slots of a row.
  uint32_t protocol = FI_PROTO_UNSPEC;
};

// Somewhere that an endpoint can be opened. Each yields one fi_info per endpoint kind.
struct DomainOffer {
  std::string name;
  std::string fabric;
  Address address;  // Empty for a domain that no network interface bounds: any address will do as a name.
  uint32_t mtu = 0;
  uint64_t speed = 0;
  std::string interface {};  // The one that has the address. A domain of another name is an RDMA device.

  [[nodiscard]] bool is_rdma_device() const { return !interface.empty() && interface != name; }
};

// A provider's domains, best first, given the interfaces of this host. Throws Failure, with the reason, if
// there are none.
using ListDomains = std::vector<DomainOffer>(const Provider&, const std::vector<Interface>&);

// One for each address of each interface that the provider's interface setting admits.
ListDomains interface_domains;
// One for each address that belongs to an RDMA device, named after the device.
ListDomains rdma_domains;
// A single one, named after the provider.
ListDomains host_domain;

// A provider is a name for a choice of transports. Everything else is the same engine.
struct Provider {
  const char* name;
  Carriers carriers;
  std::array<EndpointKind, 3> endpoints;
  fi_progress default_progress = FI_PROGRESS_MANUAL;
  ListDomains* domains = interface_domains;
  // Whether its endpoints get names with secrets, unless the hints ask for a format, a node or a port.
  bool secret_names = false;
  // Where the user has left this setting empty, FI_TCP_IFACE applies.
  std::string Settings::*interface_setting = &Settings::tcp_iface;
  Log log{name};
};

// Whether its endpoints of this type send bare datagrams. Every other kind is reliable.
inline bool is_plain(const Provider& provider, fi_ep_type type) {
  return type == provider.endpoints[0].type && provider.endpoints[0].protocol == FI_PROTO_UDP;
}

// Providers built into libfabric report its release this way, and a plug-in displaces one by exceeding it.
inline constexpr uint32_t kProviderVersion = FI_VERSION(FI_MAJOR_VERSION * 100 + FI_MINOR_VERSION, 0);

// Whether its domains take endpoints of this type. Names with one core, such as `verbs` and
// `verbs;ofi_rxm`, stand for the same domains, and each takes the other's reliable endpoints.
bool can_open(const Provider& provider, fi_ep_type type);

// Its own, and those that the settings add. A datagram endpoint is carried by udp alone.
Carriers carriers_of(const Provider& provider, fi_ep_type type);

// The interfaces that the user lets `provider` use.
NameFilter interface_filter(const Provider& provider);

// In order of preference.
std::span<const Provider> provider_table();

inline bool is_local_only(const Carriers& carriers) {
  return !carriers.tcp && !carriers.udp && !carriers.verbs;
}
}  // namespace weft
