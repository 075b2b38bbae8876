#pragma once

#include <exception>

#include "base/failure.h"
#include "base/log/log.h"

namespace weft {

// Inside a catch block: logs the exception's sentence and returns its negated code.
[[gnu::cold, gnu::noinline]] inline int refuse_current(const Log& log, fi_log_subsys subsystem) noexcept {
  const Failure failure = Failure::current();
  return log.refuse(failure.code(), subsystem, "{}", failure.what());
}

// Runs the body of a C entry point, which returns a count or a negated code, so that no error leaves
// it as an exception. The forced unwinding of a cancelled thread is no std::exception and passes.
template <class Body>
[[gnu::always_inline]] inline auto guarded(const Log& log, fi_log_subsys subsystem, Body&& body)
    -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception&) {
    return refuse_current(log, subsystem);
  }
}

}  // namespace weft
