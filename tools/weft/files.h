// Small text files, such as those under /proc.
#pragma once

#include <optional>
#include <string>

namespace weft::tools {

// From the file's current position to its end.
std::string read_rest(int fd);

// Nothing if the file cannot be opened.
std::optional<std::string> read_file(const std::string& path);

}  // namespace weft::tools
