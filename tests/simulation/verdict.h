#pragma once

#include <fmt/core.h>

#include <string>

namespace weft::simulation {

// Prints the sentence and ends the program. It cannot throw: the engine would catch it.
[[noreturn]] void convict(const std::string& sentence);

template <class... Args>
void require(bool holds, fmt::format_string<Args...> sentence, Args&&... args) {
  if (!holds) convict(fmt::format(sentence, std::forward<Args>(args)...));
}

inline bool tracing = false;

template <class... Args>
void trace(fmt::format_string<Args...> sentence, Args&&... args) {
  if (tracing) std::puts(fmt::format(sentence, std::forward<Args>(args)...).c_str());
}

}  // namespace weft::simulation
