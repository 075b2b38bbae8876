#pragma once

#include <span>
#include <string_view>

namespace weft {

struct Substitute {
  std::string_view name;
  void* function;
};

// A dlsym that does not find these functions. The span must last, and a process can have only one.
Substitute dlsym_without(std::span<const void* const> hidden);

// A library calls its own exports through the dynamic linker, which gives it those of the first library that
// has the names. For the names that start with `prefix`, this points the calls back at its own functions.
// RTLD_DEEPBIND would do that too, but would also part the library from the program's malloc and from a
// sanitizer. Its calls to any of `substitutes` go to those instead. `member` is any address in the library.
// Throws Failure.
void bind_to_itself(const void* member, std::string_view prefix, std::span<const Substitute> substitutes);

}  // namespace weft
