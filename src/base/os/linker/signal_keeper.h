#pragma once

#include <array>
#include <csignal>
#include <cstdint>
#include <vector>

namespace weft {

// At its end, undoes what the libraries that were loaded in its lifetime did to the signal handlers. One that
// another thread of the program has installed meanwhile stays.
class SignalKeeper {
 public:
  SignalKeeper();
  SignalKeeper(const SignalKeeper&) = delete;
  SignalKeeper& operator=(const SignalKeeper&) = delete;
  ~SignalKeeper();

 private:
  [[nodiscard]] bool was_loaded_before(const void* code) const;

  std::array<struct sigaction, NSIG> actions_{};
  std::vector<uintptr_t> earlier_objects_;
};

}  // namespace weft
