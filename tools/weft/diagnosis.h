// What weft doctor prints.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace weft::tools {

class Diagnosis {
 public:
  void fine(std::string_view subject, std::string_view finding) { print("ok", subject, finding, {}); }

  // Weft works, but could work better or may not be what runs.
  void note(std::string_view subject, std::string_view finding, std::string_view advice) {
    print("note", subject, finding, advice);
  }

  void problem(std::string_view subject, std::string_view finding, std::string_view advice) {
    ++problems_;
    print("PROBLEM", subject, finding, advice);
  }

  // Returns the exit status.
  [[nodiscard]] int finish() const {
    fmt::print("\n{} problem{} found\n", problems_, problems_ == 1 ? "" : "s");
    return problems_ == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
  }

 private:
  static constexpr int kFindingColumn = 30;

  static void print(std::string_view verdict, std::string_view subject, std::string_view finding,
                    std::string_view advice) {
    fmt::print("{:<8}{:<21} ", verdict, subject);
    int indent = 0;
    for (const std::string_view line : split(finding, '\n'))
      fmt::print("{:{}}{}\n", "", std::exchange(indent, kFindingColumn), line);
    if (!advice.empty()) fmt::print("{:{}}-> {}\n", "", kFindingColumn, advice);
    std::fflush(stdout);
  }

  unsigned problems_ = 0;
};

}  // namespace weft::tools
