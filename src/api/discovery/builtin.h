#pragma once

#include "api/discovery/query.h"
#include "api/provider_table.h"

namespace weft {

// What one of our own providers answers to `query`, best first, or null with the reasons in `objections`.
// The choice of provider is the caller's, and so is filling in prov_name.
InfoPtr ask_builtin(const Provider& provider, Query& query, Objections& objections);

}  // namespace weft
