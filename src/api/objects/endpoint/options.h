// fi_getopt and fi_setopt of an active endpoint or context.
#pragma once

#include "api/objects/endpoint/endpoint_handle.h"

namespace weft {

int get_option(EndpointHandle& handle, int level, int name, void* value, size_t* size);
int set_option(EndpointHandle& handle, int level, int name, const void* value, size_t size);

}  // namespace weft
