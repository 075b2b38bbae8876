#pragma once

#include <rdma/providers/fi_prov.h>

#include <string>

#include "api/provider_table.h"

namespace weft {

class StockLibrary;

// A provider that a program can ask for: a row of our table, a plug-in, or one of the system's libfabric.
struct CatalogueEntry {
  std::string name;
  uint32_t version;
  const Provider* builtin = nullptr;
  const fi_provider* plugin = nullptr;
  const StockLibrary* stock = nullptr;
};

}  // namespace weft
