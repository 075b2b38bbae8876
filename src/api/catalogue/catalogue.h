#pragma once

#include "api/discovery/query.h"
#include "api/stock/stock_library.h"

namespace weft {

// Loads whatever providers this host and the settings call for. Returns the system's libfabric if it has any.
const StockLibrary* load_providers();

// fi_getinfo. When it returns null, the log has said why.
InfoPtr discover(Query& query);

// fi_fabric, for an `attr` in the newest layout. Throws Failure.
fid_fabric* open_named_fabric(fi_fabric_attr& attr, void* context);

}  // namespace weft
