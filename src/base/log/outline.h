#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// Nested names and values, written for people (indented text) or for programs (JSON) by the same calls.
class Outline {
 public:
  enum class Format : uint8_t { kText, kJson };

  class Field {
   public:
    Field(std::string_view name, std::string_view text) : name_(name), value_(text), is_text_(true) {}
    Field(std::string_view name, std::same_as<double> auto number) : name_(name), value_(show(number)) {}
    Field(std::string_view name, std::same_as<bool> auto truth)
        : name_(name), value_(truth ? "true" : "false") {}
    template <std::integral Number>
    requires(!std::same_as<Number, bool>) Field(std::string_view name, Number number)
        : name_(name), value_(std::to_string(number)) {}

   private:
    friend Outline;
    static std::string show(double number);

    std::string_view name_;
    std::string value_;
    bool is_text_ = false;
  };

  explicit Outline(Format format);

  // In the outermost level or in an item.
  void fields(std::initializer_list<Field> fields);
  void begin_list(std::string_view name);

  // In a list. An item's first fields share a line; a row is an item with no others.
  void begin_item(std::initializer_list<Field> heading);
  void row(std::initializer_list<Field> fields) {
    begin_item(fields);
    end();
  }

  // Ends the innermost list or item.
  void end();

  std::string finish() &&;

 private:
  struct Level {
    char closer;
    bool empty = true;
    bool spans_lines = false;
  };

  void start_line();
  void write(const Field& field, std::string_view text_separator);
  void write_escaped(std::string_view text);

  bool json_;
  std::string out_;
  std::vector<Level> levels_;
};

}  // namespace weft
