#pragma once

#include <vector>

#include "api/discovery/query.h"
#include "api/provider_table.h"

namespace weft {

// A domain, and the addresses that a query resolves to in it.
struct Placement {
  [[nodiscard]] bool on_loopback() const { return domain.address.is_loopback(); }

  DomainOffer domain;
  uint32_t addr_format;
  Address source;
  Address destination;
  // For an address that is a name, its text. The scheme says whether several endpoints may ask for it.
  std::string source_name;
  std::string destination_name;
};

bool asks_for_other_hosts(const fi_info& hints);

// Whether all of them are on one interface, loopback aside.
bool has_one_interface(const std::vector<Placement>& placements);

// The domains of `provider` that fit the names and addresses in `query`, best first. If there are none,
// `objections` says why.
std::vector<Placement> place(const Provider& provider, Query& query, Objections& objections);

}  // namespace weft
