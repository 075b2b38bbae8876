#pragma once

#include <vector>

#include "api/catalogue/entry.h"
#include "api/discovery/query.h"

namespace weft {

// In order of preference, one entry for each name. Loads the plug-ins on first use.
std::vector<CatalogueEntry> catalogue();

// fi_getinfo. When it returns null, the log has said why.
InfoPtr discover(Query& query);

// fi_fabric, for an `attr` in the newest layout. Throws Failure.
fid_fabric* open_named_fabric(fi_fabric_attr& attr, void* context);

}  // namespace weft
