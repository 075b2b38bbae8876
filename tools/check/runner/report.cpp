#include "check/runner/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace weft::check {
namespace {

// The length of the character that starts `bytes`, or 0 unless both YAML and XML can hold it as it is.
size_t printable_length(std::string_view bytes) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  if (lead < 0x80) return (lead >= ' ' && lead != 0x7f) || lead == '\n' || lead == '\t' ? 1 : 0;
  size_t length = 0;
  while (length < 5 && (lead & (0x80U >> length)) != 0) ++length;
  if (length < 2 || length > 4 || length > bytes.size()) return 0;

  uint32_t code = lead & (0x7fU >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if ((static_cast<uint8_t>(byte) & 0xc0U) != 0x80) return 0;
    code = code << 6U | (static_cast<uint8_t>(byte) & 0x3fU);
  }
  constexpr std::array<uint32_t, 5> kLeastOfLength{0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool special = code == 0x2028 || code == 0x2029 || code == 0xfeff || code == 0xfffe || code == 0xffff;
  return code >= kLeastOfLength.at(length) && code <= 0x10ffff && !surrogate && !special ? length : 0;
}

const char* name_of(Outcome outcome) {
  constexpr std::array kNames{"passed", "failed", "skipped", "excluded"};
  return kNames.at(static_cast<size_t>(outcome));
}

std::string yaml_string(std::string_view bytes) {
  std::string quoted = "\"";
  for (const char c : as_text(bytes)) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

// A literal block, so that the output reads as it was printed.
std::string yaml_output(std::string_view bytes) {
  const std::string text = as_text(bytes);
  if (!text.ends_with('\n')) return yaml_string(bytes) + "\n";
  std::string block = "|2+\n";
  for (size_t start = 0; start < text.size();) {
    const size_t end = text.find('\n', start) + 1;
    block.append(10, ' ').append(text, start, end - start);
    start = end;
  }
  return block;
}

std::string xml_text(std::string_view bytes) {
  std::string escaped;
  for (const char c : as_text(bytes)) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string junit_case(const std::string& suite, const Result& result) {
  std::string xml = fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n", suite,
                                xml_text(result.name), result.seconds);
  if (result.outcome != Outcome::kPassed) {
    xml += fmt::format("      <{} message=\"{}\"/>\n",
                       result.outcome == Outcome::kFailed ? "failure" : "skipped",
                       result.outcome == Outcome::kExcluded ? "excluded" : xml_text(result.reason));
  }
  std::string output;
  for (size_t rank = 0; rank < result.sides.size(); ++rank) {
    const SideResult& side = result.sides[rank];
    output += fmt::format("side {}: {} ({})\n{}", rank, side.command, side.ending, side.output);
    if (!output.ends_with('\n')) output += '\n';
  }
  if (!output.empty()) xml += fmt::format("      <system-out>{}</system-out>\n", xml_text(output));
  return xml + "    </testcase>\n";
}

}  // namespace

size_t count(const std::vector<Result>& results, Outcome outcome) {
  return static_cast<size_t>(std::count_if(results.begin(), results.end(),
                                           [&](const Result& result) { return result.outcome == outcome; }));
}

std::string as_text(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const size_t length = printable_length(bytes);
    text += length > 0 ? std::string(bytes.substr(0, length))
                       : fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes[0]));
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string to_yaml(const std::string& provider, const std::vector<Result>& results) {
  std::string yaml = fmt::format("provider: {}\n", yaml_string(provider));
  for (const Outcome outcome : {Outcome::kPassed, Outcome::kFailed, Outcome::kSkipped, Outcome::kExcluded}) {
    yaml += fmt::format("{}: {}\n", name_of(outcome), count(results, outcome));
  }
  yaml += results.empty() ? "cases: []\n" : "cases:\n";
  for (const Result& result : results) {
    yaml += fmt::format("  - name: {}\n    result: {}\n", yaml_string(result.name), name_of(result.outcome));
    if (!result.reason.empty()) yaml += fmt::format("    reason: {}\n", yaml_string(result.reason));
    if (result.sides.empty()) continue;
    yaml += fmt::format("    round: {}\n    seconds: {:.3f}\n    sides:\n", result.round, result.seconds);
    for (const SideResult& side : result.sides) {
      yaml += fmt::format("      - command: {}\n        ending: {}\n        output: {}",
                          yaml_string(side.command), yaml_string(side.ending), yaml_output(side.output));
    }
  }
  return yaml;
}

std::string to_junit(const std::string& provider, const std::vector<Result>& results) {
  const std::string suite = provider.empty() ? "default" : xml_text(provider);
  double seconds = 0;
  std::string cases;
  for (const Result& result : results) {
    seconds += result.seconds;
    cases += junit_case(suite, result);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" skipped=\"{}\" time=\"{:.3f}\">\n"
      "{}  </testsuite>\n</testsuites>\n",
      suite, results.size(), count(results, Outcome::kFailed),
      count(results, Outcome::kSkipped) + count(results, Outcome::kExcluded), seconds, cases);
}

}  // namespace weft::check
