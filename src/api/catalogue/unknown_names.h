// What to tell someone who names a provider or an interface that is not there.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "api/catalogue/entry.h"
#include "api/discovery/query.h"

namespace weft {

bool names_a_provider(std::string_view name, std::span<const CatalogueEntry> entries);

// A sentence that ends with the nearest right name, or with where the provider would come from.
std::string why_no_provider(std::string_view name, std::span<const CatalogueEntry> entries);

// These complain on stderr.
void check_provider_setting(std::span<const CatalogueEntry> entries);
void check_interface_settings(Query& query);

}  // namespace weft
