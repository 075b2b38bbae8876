// Which providers come from the system's libfabric. It is loaded only once one of them is called for.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "api/catalogue/entry.h"

namespace weft {

// Those that this host's devices, the settings or the name in `wanted` call for, given the `own` providers.
// Complains, once, of a device or a setting that it cannot serve.
std::vector<CatalogueEntry> stock_entries(std::string_view wanted, std::span<const CatalogueEntry> own);

// Whether the user has asked for the system's provider in place of ours of this name.
bool is_left_to_stock(std::string_view name);

// Whether a stock provider, under whatever utility layers, might be what the name in `wanted` asks for.
bool may_yield(std::string_view provider, std::string_view wanted);

// Why the system's libfabric has not supplied `layer`. Loads nothing.
std::string why_not_from_stock(std::string_view layer);

}  // namespace weft
