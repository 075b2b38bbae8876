// An endpoint's name and, for FI_EP_MSG, its connection.
#pragma once

#include "api/objects/endpoint/endpoint_object.h"

namespace weft {

int set_endpoint_name(EndpointObject& endpoint, void* address, size_t size);
int get_endpoint_name(EndpointObject& endpoint, void* address, size_t* size);
int get_peer_name(EndpointObject& endpoint, void* address, size_t* size);
int connect_to(EndpointObject& endpoint, const void* address, const void* user_data, size_t size);
int accept_request(EndpointObject& endpoint, const void* user_data, size_t size);
int shut_down(EndpointObject& endpoint, uint64_t flags);

}  // namespace weft
