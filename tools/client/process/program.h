// What every tool's main() does around its work.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <exception>

namespace weft::tools {

// Returns `body()`'s exit status, or says what it threw and fails. Output that could not be written fails
// too.
template <class Body>
int run_program(const char* name, Body body) noexcept {
  try {
    const int status = body();
    if (std::fflush(stdout) == 0) return status;
    std::perror(name);
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s: %s\n", name, error.what());
  }
  return EXIT_FAILURE;
}

}  // namespace weft::tools
