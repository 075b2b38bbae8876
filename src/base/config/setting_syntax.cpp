#include "base/config/setting_syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>

#include "base/config/log_names.h"
#include "base/text.h"

namespace weft {
namespace {

struct Unit {
  std::string_view spellings;  // Comma-separated; the first is the one we print.
  uint64_t factor;
};

// Largest first.
constexpr std::array<Unit, 5> kSizeUnits{{{"TiB,TB,Ti,T", uint64_t{1} << 40},
                                          {"GiB,GB,Gi,G", uint64_t{1} << 30},
                                          {"MiB,MB,Mi,M", uint64_t{1} << 20},
                                          {"KiB,KB,Ki,K", uint64_t{1} << 10},
                                          {"B,byte,bytes", 1}}};
constexpr std::array<Unit, 4> kTimeUnits{{{"h,hr,hour,hours", 3'600'000},
                                          {"min,m,mins,minute,minutes", 60'000},
                                          {"s,sec,secs,second,seconds", 1000},
                                          {"ms,msec", 1}}};

// Deadlines are sums of a clock reading and a setting, in nanoseconds; a century cannot overflow them.
constexpr uint64_t kLongestTimeMs = uint64_t{100} * 365 * 24 * 3'600'000;

bool is_one_of(std::string_view text, std::string_view spellings) {
  return NameFilter(spellings).admits(text);
}

std::optional<uint64_t> factor_of(std::string_view spelling, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    if (is_one_of(spelling, unit.spellings)) return unit.factor;
  }
  return std::nullopt;
}

// "1.5" times `factor`, in integers so that large values stay exact.
std::optional<uint64_t> scale(std::string_view number, uint64_t factor) {
  const size_t point = std::min(number.find('.'), number.size());
  const auto whole = point == 0 && number.size() > 1 ? 0 : parse_integer<uint64_t>(number.substr(0, point));
  uint64_t value = 0;
  if (!whole || __builtin_mul_overflow(*whole, factor, &value)) return std::nullopt;
  uint64_t fraction = 0;
  for (size_t i = number.size(); i > point + 1; --i) {
    if (number[i - 1] == '.' || factor == 1) return std::nullopt;
    fraction = (fraction + static_cast<uint64_t>(number[i - 1] - '0') * factor) / 10;
  }
  if (__builtin_add_overflow(value, fraction, &value)) return std::nullopt;
  return value;
}

std::optional<uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units,
                                       uint64_t bare_factor) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string_view unit = trim(text.substr(digits));
  const auto factor = unit.empty() ? bare_factor : factor_of(unit, units);
  return factor ? scale(text.substr(0, digits), *factor) : std::nullopt;
}

std::string show_quantity(uint64_t value, std::span<const Unit> units) {
  if (value == 0) return "0";
  const auto unit = std::find_if(units.begin(), units.end(), [&](Unit u) { return value % u.factor == 0; });
  return fmt::format("{}{}", value / unit->factor, split(unit->spellings, ',').front());
}

}  // namespace

std::optional<NameFilter> Syntax<NameFilter>::parse(std::string_view text) {
  NameFilter filter(text);
  const auto negated = [](const std::string& name) { return name.starts_with('^'); };
  if (std::any_of(filter.names().begin(), filter.names().end(), negated)) return std::nullopt;
  return filter;
}

std::optional<bool> Syntax<bool>::parse(std::string_view text) {
  if (is_one_of(text, "1,y,yes,true,on,enable,enabled")) return true;
  if (is_one_of(text, "0,n,no,false,off,disable,disabled")) return false;
  return std::nullopt;
}

std::optional<int> Syntax<int>::parse(std::string_view text) {
  if (text.starts_with('-')) return parse_integer<int>(text);
  const auto value = Syntax<size_t>::parse(text);
  if (!value || *value > INT_MAX) return std::nullopt;
  return static_cast<int>(*value);
}

std::optional<size_t> Syntax<size_t>::parse(std::string_view text) {
  if (same_ignoring_case(text.substr(0, 2), "0x")) return parse_integer<size_t>(text.substr(2), 16);
  return parse_quantity(text, kSizeUnits, 1);
}

std::string Syntax<size_t>::show(size_t value) {
  return value % 1024 == 0 ? show_quantity(value, kSizeUnits) : std::to_string(value);
}

std::optional<std::chrono::milliseconds> Syntax<std::chrono::milliseconds>::parse(std::string_view text) {
  const auto value = parse_quantity(text, kTimeUnits, 1000);
  if (!value || *value > kLongestTimeMs) return std::nullopt;
  return std::chrono::milliseconds(*value);
}

std::string Syntax<std::chrono::milliseconds>::show(std::chrono::milliseconds value) {
  return show_quantity(static_cast<uint64_t>(value.count()), kTimeUnits);
}

std::optional<fi_log_level> Syntax<fi_log_level>::parse(std::string_view text) {
  if (same_ignoring_case(text, "warning")) return FI_LOG_WARN;
  for (size_t level = 0; level < kLogLevelNames.size(); ++level) {
    if (same_ignoring_case(text, kLogLevelNames[level])) return static_cast<fi_log_level>(level);
  }
  return std::nullopt;
}

std::string Syntax<fi_log_level>::show(fi_log_level value) { return std::string(kLogLevelNames.at(value)); }

std::optional<FileMode> Syntax<FileMode>::parse(std::string_view text) {
  const auto bits = parse_integer<unsigned>(text, 8);
  if (!bits || *bits > 0777) return std::nullopt;
  return FileMode{*bits};
}

std::string Syntax<FileMode>::show(FileMode value) { return fmt::format("{:04o}", value.bits); }

}  // namespace weft
