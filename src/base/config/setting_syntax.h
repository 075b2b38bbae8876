#pragma once

#include <rdma/providers/fi_log.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/config/name_filter.h"

namespace weft {

struct FileMode {
  unsigned bits;
};

// How a setting of type T is written. Each specialisation has:
//   kExpected   what to tell someone who wrote something else
//   parse(text) the value, or nothing; `text` is trimmed and not empty
//   show(value) text that parses back to the value
template <typename T>
struct Syntax;

template <>
struct Syntax<std::string> {
  static constexpr std::string_view kExpected = "text";
  static std::optional<std::string> parse(std::string_view text) { return std::string(text); }
  static std::string show(const std::string& value) { return value; }
};

template <>
struct Syntax<NameFilter> {
  static constexpr std::string_view kExpected = "a list such as a,b or ^a,b";
  static std::optional<NameFilter> parse(std::string_view text);
  static std::string show(const NameFilter& value) { return value.to_string(); }
};

template <>
struct Syntax<bool> {
  static constexpr std::string_view kExpected = "yes or no (also 1, 0, true, false, on, off)";
  static std::optional<bool> parse(std::string_view text);
  static std::string show(bool value) { return value ? "yes" : "no"; }
};

template <>
struct Syntax<int> {
  static constexpr std::string_view kExpected = "a whole number";
  static std::optional<int> parse(std::string_view text);
  static std::string show(int value) { return std::to_string(value); }
};

template <>
struct Syntax<size_t> {
  static constexpr std::string_view kExpected = "a number or size such as 4096, 64k or 2MiB";
  static std::optional<size_t> parse(std::string_view text);
  static std::string show(size_t value);
};

template <>
struct Syntax<std::chrono::milliseconds> {
  static constexpr std::string_view kExpected = "a time such as 250ms, 30s or 5min";
  static std::optional<std::chrono::milliseconds> parse(std::string_view text);
  static std::string show(std::chrono::milliseconds value);
};

template <>
struct Syntax<fi_log_level> {
  static constexpr std::string_view kExpected = "warn, trace, info or debug";
  static std::optional<fi_log_level> parse(std::string_view text);
  static std::string show(fi_log_level value);
};

template <>
struct Syntax<FileMode> {
  static constexpr std::string_view kExpected = "an octal file mode such as 0640";
  static std::optional<FileMode> parse(std::string_view text);
  static std::string show(FileMode value);
};

// A setting whose absence means something of its own.
template <typename T>
struct Syntax<std::optional<T>> : Syntax<T> {
  static std::string show(const std::optional<T>& value) { return value ? Syntax<T>::show(*value) : ""; }
};

}  // namespace weft
