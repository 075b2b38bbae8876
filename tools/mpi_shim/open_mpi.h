// The Open MPI of this process, and as much of its C interface as the shim uses. That is the same in all
// versions from 2 to 5.
#pragma once

#include <algorithm>
#include <cstddef>

namespace weft::mpi_shim {

// A communicator, datatype, message or request. Other MPIs' handles are integers, which pass through a
// parameter of this type unharmed.
using Handle = void*;

struct Status {
  int source;
  int tag;
  int error;
  int cancelled;
  size_t bytes;
};

inline constexpr int kSuccess = 0;
inline constexpr int kAnySource = -1;

// Its faults. All are false until Open MPI has opened a fabric, and in every other program.
bool forgets_to_acknowledge();
bool forgets_to_scatter();
bool mishandles_windows_across_hosts();
bool crashes_on_own_word();

// Only after one of those has been true.
void* open_mpi_symbol(const char* name);

template <size_t kSize>
struct SymbolName {
  constexpr SymbolName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }

  char text[kSize]{};
};

// The arguments must have the sizes of the function's parameters.
template <SymbolName kName, class Result = int, class... Arguments>
Result call_open_mpi(Arguments... arguments) {
  static auto* const function = reinterpret_cast<Result (*)(Arguments...)>(open_mpi_symbol(kName.text));
  return function(arguments...);
}

}  // namespace weft::mpi_shim
