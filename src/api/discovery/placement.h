#pragma once

#include <vector>

#include "api/discovery/query.h"
#include "api/provider_table.h"

namespace weft {

// A domain, and the addresses that a query resolves to in it.
struct Placement {
  DomainOffer domain;
  uint32_t addr_format;
  Address source;
  Address destination;
};

// The domains of `provider` that fit the names and addresses in `query`, best first. If there are none,
// `objections` says why.
std::vector<Placement> place(const Provider& provider, Query& query, Objections& objections);

}  // namespace weft
