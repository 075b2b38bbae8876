// The names of endpoints that reach only their own host, as programs write them. The rules are fi_shm(7)'s.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/net/address.h"

namespace weft {

// The name that a node and a service stand for. Either may be empty. A node with a scheme is a name already.
std::string spell_local_name(std::string_view node, std::string_view service);

// As Address::parse(), but the scheme may be left out.
std::optional<Address> parse_local_name(std::string_view text);

// Whether the name has a node and no service, so that several endpoints may ask for it.
bool lacks_service(std::string_view name);
// Such a name, with a service that no other endpoint is likely to have.
std::string with_invented_service(std::string_view name);

}  // namespace weft
