// Message sizes as people type them.
#pragma once

#include <rdma/fi_errno.h>

#include <string_view>

#include "base/config/setting_syntax.h"
#include "base/failure.h"
#include "base/text.h"

namespace weft::tools {

// Far beyond any test, and small enough that no sum or multiple of sizes overflows.
inline constexpr size_t kLargestSize = size_t{1} << 40;

inline size_t parse_size(std::string_view text) {
  const auto size = trim(text).empty() ? std::nullopt : Syntax<size_t>::parse(trim(text));
  if (!size) fail(FI_EINVAL, "'{}' is not {}", text, Syntax<size_t>::kExpected);
  if (*size > kLargestSize) fail(FI_EINVAL, "'{}' is too large a message", text);
  return *size;
}

}  // namespace weft::tools
