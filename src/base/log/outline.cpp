#include "base/log/outline.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace weft {

std::string Outline::Field::show(double number) {
  return std::isfinite(number) ? fmt::format("{:.6g}", number) : "null";
}

Outline::Outline(Format format) : json_(format == Format::kJson), out_(json_ ? "{" : ""), levels_{{'}'}} {}

void Outline::fields(std::initializer_list<Field> fields) {
  for (const Field& field : fields) {
    start_line();
    write(field, ": ");
  }
}

void Outline::begin_list(std::string_view name) {
  start_line();
  out_ += json_ ? fmt::format("\"{}\": [", name) : fmt::format("{}:", name);
  levels_.push_back({']'});
}

void Outline::begin_item(std::initializer_list<Field> heading) {
  start_line();
  out_ += json_ ? "{" : "- ";
  Level& item = levels_.emplace_back(Level{'}'});
  for (const Field& field : heading) {
    if (!std::exchange(item.empty, false)) out_ += json_ ? ", " : " ";
    write(field, "=");
  }
}

void Outline::end() {
  const Level level = levels_.back();
  levels_.pop_back();
  if (json_) {
    if (level.spans_lines) out_ += '\n' + std::string(2 * levels_.size(), ' ');
    out_ += level.closer;
  } else if (level.empty) {
    out_ += " none";
  }
}

std::string Outline::finish() && {
  while (!levels_.empty()) end();
  return std::move(out_) + '\n';
}

void Outline::start_line() {
  Level& level = levels_.back();
  level.spans_lines = true;
  if (!std::exchange(level.empty, false) && json_) out_ += ',';
  if (!out_.empty()) out_ += '\n';
  out_.append(2 * (levels_.size() - (json_ ? 0 : 1)), ' ');
}

void Outline::write(const Field& field, std::string_view text_separator) {
  out_ += json_ ? fmt::format("\"{}\": ", field.name_) : fmt::format("{}{}", field.name_, text_separator);
  const std::string_view quote = json_ && field.is_text_ ? "\"" : "";
  out_ += quote;
  write_escaped(field.value_);
  out_ += quote;
}

// Values may come from a peer and need not be UTF-8, so all but printable ASCII is escaped.
void Outline::write_escaped(std::string_view text) {
  for (const char letter : text) {
    if (letter < ' ' || letter > '~') {
      out_ += letter == '\n' ? "\\n" : fmt::format("\\u{:04x}", static_cast<unsigned char>(letter));
      continue;
    }
    if (json_ && (letter == '"' || letter == '\\')) out_ += '\\';
    out_ += letter;
  }
}

}  // namespace weft
