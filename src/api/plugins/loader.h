#pragma once

#include <rdma/providers/fi_prov.h>
#include <span>

namespace weft {

// The plug-ins that won their names, cores before utilities. The first call loads them; one made by a
// plug-in that is being loaded finds none.
std::span<const fi_provider* const> active_plugins();

// Whether this thread is inside a plug-in's start-up code.
bool loading_plugins();

}  // namespace weft
