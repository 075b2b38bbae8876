#include "weft/report/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "weft/job/snapshot.h"

namespace weft::tools {
namespace {

std::string scaled(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= step && unit + 1 != units.end(); ++unit) value /= step;
  const bool whole = value >= 100 || value == std::floor(value) || unit == units.begin();
  return fmt::format("{:.{}f} {}", value, whole ? 0 : value >= 10 ? 1 : 2, *unit);
}

}  // namespace

std::string show_bytes(double bytes) { return scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB"}); }

std::string show_count(double count) {
  return count < 10'000 ? fmt::format("{:.0f}", count) : scaled(count, 1000, {"", "k", "M", "G", "T"});
}

std::string show_seconds(double seconds) {
  return seconds <= 0 ? "0 s" : scaled(std::round(seconds * 1e6), 1000, {"us", "ms", "s"});
}

std::string show_share(double part, double whole) {
  if (part <= 0 || whole <= 0) return "0%";
  const double percent = std::min(100.0, 100 * part / whole);
  return percent < 1 ? "<1%" : fmt::format("{:.0f}%", percent);
}

std::string show_number_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string show_name(std::string_view name, size_t width) {
  const std::string shown = printable(name);
  return shown.size() <= width ? shown : shown.substr(0, width - 3) + "...";
}

}  // namespace weft::tools
