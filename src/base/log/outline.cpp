#include "base/log/outline.h"

#include <fmt/core.h>
#include <rapidjson/prettywriter.h>

#include <array>
#include <cmath>
#include <utility>

namespace weft {

class Outline::Writer {
 public:
  virtual ~Writer() = default;

  virtual void field(const Field& field) = 0;
  virtual void begin_list(std::string_view name) = 0;
  virtual void begin_item(Fields heading) = 0;
  virtual void end() = 0;
  virtual std::string finish() = 0;
};

class Outline::TextWriter final : public Writer {
 public:
  void field(const Field& field) override {
    start_line();
    write(field, ": ");
  }

  void begin_list(std::string_view name) override {
    start_line();
    out_ += fmt::format("{}:", name);
    ++depth_;
    level_is_empty_ = true;
  }

  void begin_item(Fields heading) override {
    start_line();
    out_ += '-';
    for (const Field& field : heading) {
      out_ += ' ';
      write(field, "=");
    }
    ++depth_;
    level_is_empty_ = heading.size() == 0;
  }

  void end() override {
    if (std::exchange(level_is_empty_, false)) out_ += " none";
    --depth_;
  }

  std::string finish() override {
    while (depth_ != 0) end();
    return std::move(out_) + '\n';
  }

 private:
  static std::string show(std::integral auto number) { return fmt::format("{}", number); }
  static std::string show(double number) { return fmt::format("{:.6g}", number); }
  // Only printable ASCII reaches the terminal.
  static std::string show(const std::string& text) {
    std::string shown;
    for (const char letter : text) {
      if (letter >= ' ' && letter <= '~') {
        shown += letter;
      } else {
        shown += letter == '\n' ? "\\n" : fmt::format("\\u{:04x}", static_cast<unsigned char>(letter));
      }
    }
    return shown;
  }

  void start_line() {
    level_is_empty_ = false;
    if (!out_.empty()) out_ += '\n';
    out_.append(2 * depth_, ' ');
  }

  void write(const Field& field, std::string_view separator) {
    out_.append(field.name).append(separator);
    out_ += std::visit([](const auto& value) { return show(value); }, field.value);
  }

  std::string out_;
  size_t depth_ = 0;
  bool level_is_empty_ = false;
};

class Outline::JsonWriter final : public Writer {
 public:
  JsonWriter() {
    json_.SetIndent(' ', 2);
    begin_item({});
  }

  void field(const Field& field) override {
    write(field.name);
    std::visit([this](const auto& value) { write(value); }, field.value);
  }

  void begin_list(std::string_view name) override {
    write(name);
    json_.StartArray();
    ++depth_;
  }

  void begin_item(Fields heading) override {
    json_.StartObject();
    ++depth_;
    for (const Field& each : heading) field(each);
  }

  // Objects and lists alternate, and the outermost level is an object.
  void end() override { depth_-- % 2 == 1 ? json_.EndObject() : json_.EndArray(); }

  std::string finish() override {
    while (depth_ != 0) end();
    return std::move(out_.text) + '\n';
  }

 private:
  // RapidJSON does not check its own allocations, so it gets an output that throws and a stack of fixed size.
  struct Output {
    using Ch = char;
    void Put(char letter) { text += letter; }
    void Flush() {}
    // RapidJSON 1.1 finds this one only in the stream's own namespace.
    friend void PutUnsafe(Output& output, char letter) { output.Put(letter); }

    std::string text;
  };
  using Stack = rapidjson::MemoryPoolAllocator<>;

  // Each byte is taken for one character, so the result is valid whatever the bytes are.
  void write(std::string_view text) {
    std::u32string wide;
    for (const char letter : text) wide += static_cast<unsigned char>(letter);
    json_.String(wide.data(), static_cast<rapidjson::SizeType>(wide.size()));
  }
  void write(bool truth) { json_.Bool(truth); }
  void write(int64_t number) { json_.Int64(number); }
  void write(uint64_t number) { json_.Uint64(number); }
  void write(double number) { std::isfinite(number) ? json_.Double(number) : json_.Null(); }

  Output out_;
  alignas(std::max_align_t) std::array<char, 1024> stack_memory_{};
  Stack stack_{stack_memory_.data(), stack_memory_.size()};
  rapidjson::PrettyWriter<Output, rapidjson::UTF32<char32_t>, rapidjson::ASCII<>, Stack> json_{out_, &stack_};
  size_t depth_ = 0;
};

Outline::Outline(Format format) {
  if (format == Format::kJson) {
    writer_ = std::make_unique<JsonWriter>();
  } else {
    writer_ = std::make_unique<TextWriter>();
  }
}

Outline::~Outline() = default;

void Outline::fields(Fields fields) {
  for (const Field& field : fields) writer_->field(field);
}

void Outline::begin_list(std::string_view name) { writer_->begin_list(name); }

void Outline::begin_item(Fields heading) { writer_->begin_item(heading); }

void Outline::end() { writer_->end(); }

std::string Outline::finish() && { return writer_->finish(); }

}  // namespace weft
