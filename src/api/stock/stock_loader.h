#pragma once

#include <string>

#include "api/stock/stock_library.h"

namespace weft {

// The system's libfabric, or why there is none.
struct Stock {
  std::optional<StockLibrary> library;
  std::string absence;
};

// The first call finds and loads it.
const Stock& load_stock();

// Null until load_stock() has returned.
const Stock* loaded_stock();

// Whether this thread is inside that library's start-up code, from which its plug-ins may call us.
bool loading_stock();

}  // namespace weft
