#pragma once

#include <rdma/providers/fi_prov.h>
#include "api/provider_table.h"

namespace weft {

// A provider that a program can ask for: a row of our table, or a plug-in.
struct CatalogueEntry {
  const char* name;
  uint32_t version;
  const Provider* builtin = nullptr;
  const fi_provider* plugin = nullptr;
};

}  // namespace weft
