#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Reading what people type. Case is ASCII's, whatever locale the program has set.
namespace weft {

std::string_view trim(std::string_view text);

// The non-empty pieces between separators, trimmed.
std::vector<std::string_view> split(std::string_view text, char separator);

// "a, b, c", each piece once.
std::string join_distinct(std::span<const std::string> pieces);

std::string upper_case(std::string_view text);
bool same_ignoring_case(std::string_view a, std::string_view b);

// A C string that may be null.
inline std::string_view view_of(const char* text) { return text != nullptr ? text : ""; }

// A C string that may lack its terminator. Reads no further than that, or than `limit` bytes.
inline std::string_view bounded_text(const void* data, size_t limit) {
  const auto* text = static_cast<const char*>(data);
  size_t length = 0;
  while (length < limit && text[length] != '\0') ++length;
  return {text, length};
}

// All of `text` as a number that fits T.
template <typename T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  T value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

// The candidate that takes the fewest edits to become `typed`; empty if there are no candidates.
std::string_view nearest(std::string_view typed, std::span<const std::string_view> candidates);

}  // namespace weft
