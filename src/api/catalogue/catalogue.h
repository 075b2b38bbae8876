#pragma once

#include <rdma/providers/fi_prov.h>

#include <vector>

#include "api/discovery/query.h"
#include "api/provider_table.h"

namespace weft {

// A provider that a program can ask for: a row of our table, or a plug-in.
struct CatalogueEntry {
  const char* name;
  uint32_t version;
  const Provider* builtin = nullptr;
  const fi_provider* plugin = nullptr;
};

// In order of preference, one entry for each name. Loads the plug-ins on first use.
std::vector<CatalogueEntry> catalogue();

// fi_getinfo. When it returns null, the log has said why.
InfoPtr discover(Query& query);

// fi_fabric, for an `attr` in the newest layout. Throws Failure.
fid_fabric* open_named_fabric(fi_fabric_attr& attr, void* context);

}  // namespace weft
