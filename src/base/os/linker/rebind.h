#pragma once

#include <span>
#include <string_view>

namespace weft {

struct Substitute {
  std::string_view name;
  void* function;
};

// A library calls its own exports through the dynamic linker, which gives it those of the first library that
// has the names. This points the calls back at its own functions, or at their `substitutes`, for the names
// that start with `prefix`. RTLD_DEEPBIND would do that too, but would also part the library from the
// program's malloc and from a sanitizer. `member` is any address in the library. Throws Failure.
void bind_to_itself(const void* member, std::string_view prefix, std::span<const Substitute> substitutes);

}  // namespace weft
