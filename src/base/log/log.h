#pragma once

#include <fmt/core.h>

#include "base/log/log_site.h"

namespace weft {

// Writes to the log under a provider's name. A silent log costs one load. Calls preserve errno.
class Log {
 public:
  explicit constexpr Log(const char* provider) : provider_(provider) {}

  constexpr const char* provider() const { return provider_; }

  // For callers whose arguments are expensive to work out.
  bool enabled(fi_log_level level, fi_log_subsys subsystem) const noexcept;

  template <typename... Args>
  void warn(LogSite site, fmt::format_string<Args...> format, Args&&... args) const noexcept {
    write(FI_LOG_WARN, site, format, args...);
  }

  template <typename... Args>
  void info(LogSite site, fmt::format_string<Args...> format, Args&&... args) const noexcept {
    write(FI_LOG_INFO, site, format, args...);
  }

  template <typename... Args>
  void debug(LogSite site, fmt::format_string<Args...> format, Args&&... args) const noexcept {
    write(FI_LOG_DEBUG, site, format, args...);
  }

  // Says why a call is refused and returns what the call should: -error.
  template <typename... Args>
  int refuse(int error, LogSite site, fmt::format_string<Args...> format, Args&&... args) const noexcept {
    write(FI_LOG_WARN, site, format, args...);
    return -error;
  }

 private:
  template <typename... Args>
  void write(fi_log_level level, const LogSite& site, fmt::string_view format,
             const Args&... args) const noexcept {
    if (static_cast<int>(level) <= log_ceiling.load(std::memory_order_relaxed)) [[unlikely]] {
      format_and_write(level, site, format, fmt::make_format_args(args...));
    }
  }

  [[gnu::cold]] void format_and_write(fi_log_level level, const LogSite& site, fmt::string_view format,
                                      fmt::format_args args) const noexcept;

  const char* provider_;
};

inline constexpr Log kCoreLog{"core"};

}  // namespace weft
