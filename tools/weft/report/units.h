// Quantities as people read them, to about three figures.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weft::tools {

// "512 B", "1.50 MiB", "64 KiB".
std::string show_bytes(double bytes);
// "9999", "12.3 k", "4.56 M".
std::string show_count(double count);
// "250 us", "1.20 s".
std::string show_seconds(double seconds);
// "12%", or "<1%" for a part that is small and not zero.
std::string show_share(double part, double whole);
// "1 rank", "2 ranks", "2 processes".
std::string show_number_of(uint64_t count, std::string_view noun);

// Text from a process, made safe for a terminal and cut to `width` columns.
std::string show_name(std::string_view name, size_t width);

}  // namespace weft::tools
