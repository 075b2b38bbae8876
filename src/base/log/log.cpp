#include "base/log/log.h"

#include <cerrno>
#include <exception>

#include "base/log/log_sink.h"

namespace weft {
namespace {

// An imported logger is told who speaks by way of the structure that describes a plug-in.
fi_provider describe(const char* name) {
  fi_provider provider{};
  provider.version = provider.fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
  provider.name = name;
  return provider;
}

}  // namespace

bool Log::enabled(fi_log_level level, fi_log_subsys subsystem) const noexcept {
  if (static_cast<int>(level) > log_ceiling.load(std::memory_order_relaxed)) return false;
  try {
    return log_sink::enabled(describe(provider_), level, subsystem);
  } catch (const std::exception&) {
    return false;
  }
}

void Log::format_and_write(fi_log_level level, const LogSite& site, fmt::string_view format,
                           fmt::format_args args) const noexcept {
  const int callers_errno = errno;
  try {
    if (enabled(level, site.subsystem)) {
      log_sink::write(describe(provider_), level, site, fmt::vformat(format, args).append("\n").c_str());
    }
  } catch (const std::exception&) {
    // Out of memory. Losing the line is better than losing the operation that it describes.
  }
  errno = callers_errno;
}

}  // namespace weft
