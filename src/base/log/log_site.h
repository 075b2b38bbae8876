// What the log's callers and its sink have in common.
#pragma once

#include <rdma/providers/fi_log.h>

#include <atomic>

namespace weft {

// A subsystem and the line that logs about it. The implicit conversion captures the caller's position.
struct LogSite {
  constexpr LogSite(fi_log_subsys about, const char* in_function = __builtin_FUNCTION(),
                    int at_line = __builtin_LINE())
      : subsystem(about), function(in_function), line(at_line) {}

  fi_log_subsys subsystem;
  const char* function;
  int line;
};

// The most verbose level that anyone may want, or -1. It starts high so that the first message takes the
// slow path, which reads the settings.
inline std::atomic<int> log_ceiling{FI_LOG_DEBUG};

}  // namespace weft
