#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

namespace weft {

// Nested names and values, written for people (indented text) or for programs (JSON) by the same calls.
class Outline {
 public:
  enum class Format : uint8_t { kText, kJson };

  struct Field {
    // Text may come from a peer, and need not be UTF-8.
    Field(std::string_view name, std::string_view text) : name(name), value(std::string(text)) {}
    Field(std::string_view name, std::same_as<double> auto number) : name(name), value(number) {}
    template <std::integral Number>
    Field(std::string_view name, Number number) : name(name), value(Widest<Number>{number}) {}

    template <class Number>
    using Widest = std::conditional_t<std::same_as<Number, bool>, bool,
                                      std::conditional_t<std::is_signed_v<Number>, int64_t, uint64_t>>;

    std::string_view name;
    std::variant<std::string, bool, int64_t, uint64_t, double> value;
  };
  using Fields = std::initializer_list<Field>;

  explicit Outline(Format format);
  Outline(const Outline&) = delete;
  Outline& operator=(const Outline&) = delete;
  ~Outline();

  // In the outermost level or in an item.
  void fields(Fields fields);
  void begin_list(std::string_view name);

  // In a list. In text, an item's first fields share a line. A row is an item with no others.
  void begin_item(Fields heading);
  void row(Fields fields) {
    begin_item(fields);
    end();
  }

  // Ends the innermost list or item.
  void end();

  // Ends those that are still open.
  std::string finish() &&;

 private:
  class Writer;
  class TextWriter;
  class JsonWriter;

  std::unique_ptr<Writer> writer_;
};

}  // namespace weft
