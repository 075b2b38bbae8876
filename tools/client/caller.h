// How the shared fixture (Domain and the queue readers) calls the library. What a failure means is up to its
// user: a tool throws, a scenario fails or skips, and a fault test may repeat the call.
#pragma once

#include <rdma/fi_errno.h>
#include <sys/types.h>

#include <functional>

namespace weft::tools {

// One call of the library and nothing else. It returns 0 or a negative error, and can be repeated after one.
using Call = std::function<ssize_t()>;

// Makes a call, and returns only once it has succeeded.
using Caller = std::function<void(const char* name, const Call& call)>;

// For a call that returns a count: its error if it has one, and FI_EOTHER for a count that makes no sense.
constexpr ssize_t error_unless(bool as_expected, ssize_t result) {
  if (as_expected) return 0;
  return result < 0 ? result : -FI_EOTHER;
}

}  // namespace weft::tools
