#pragma once

#include "api/discovery/offer.h"
#include "api/discovery/query.h"

namespace weft {

// Whether `offer` can satisfy `hints`, names and addresses aside. Each hint that it cannot is an objection.
bool satisfies(const Offer& offer, const fi_info& hints, Objections& objections);

// The entry that answers `hints`, without names or addresses. The offer must satisfy them.
InfoPtr agree(const Offer& offer, const fi_info& hints, uint32_t api_version);

}  // namespace weft
