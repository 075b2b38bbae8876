// What the system knows about this host and the process's place on it, for reports to people.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft {

std::string host_name();

// Without their directories.
std::vector<std::string> loaded_library_names();

// The arguments of the process that made the other end of a local `socket`. Empty if they cannot be had.
std::vector<std::string> command_line_of_peer(int socket);

// False if another process of this user holds `name`. Otherwise this one holds it until it ends.
bool claim_on_this_host(std::string_view name) noexcept;

}  // namespace weft
