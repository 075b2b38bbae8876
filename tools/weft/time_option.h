#pragma once

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/config/setting_syntax.h"
#include "base/text.h"
#include "client/control/line.h"

namespace weft::tools {

inline constexpr double kLongestSeconds = 86'400;

// A validator, which returns its objection, or an empty string.
inline std::string to_seconds(std::string& text) {
  using std::chrono::milliseconds;
  const auto time = Syntax<milliseconds>::parse(trim(text));
  if (!time || *time < milliseconds(100) || *time > Seconds(kLongestSeconds))
    return fmt::format("'{}' is not a time from 100ms to 24h, such as 30, 30s or 5min", text);
  text = fmt::format("{}", Seconds(*time).count());
  return {};
}

inline void add_time_limit(CLI::App& command, double& seconds, const char* help) {
  command.add_option("--time-limit", seconds, help)
      ->type_name("TIME")
      ->transform(CLI::Validator(to_seconds, ""))
      ->capture_default_str();
}

}  // namespace weft::tools
