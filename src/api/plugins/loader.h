#pragma once

#include <rdma/providers/fi_prov.h>
#include <span>

namespace weft {

// The plug-ins in use, one for each name, core providers before utility providers. The first call loads them.
// A call from a plug-in that is being loaded finds none.
std::span<const fi_provider* const> active_plugins();

// The fi_prov_ini of each file that has been loaded, whether or not it is in use.
std::span<const void* const> called_entry_points();

// Whether this thread is inside a plug-in's start-up code.
bool loading_plugins();

}  // namespace weft
