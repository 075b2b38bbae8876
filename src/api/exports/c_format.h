#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <memory>

namespace weft {

struct CFree {
  void operator()(void* block) const noexcept { std::free(block); }
};

using CString = std::unique_ptr<char, CFree>;

// printf into a new string; null if memory is short.
[[gnu::format(printf, 1, 0)]] inline CString c_format(const char* format, va_list arguments) noexcept {
  char* text = nullptr;
  return CString(vasprintf(&text, format, arguments) >= 0 ? text : nullptr);
}

}  // namespace weft
