// What weft doctor prints.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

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
  static void print(std::string_view verdict, std::string_view subject, std::string_view finding,
                    std::string_view advice) {
    fmt::print("{:<8}{:<21} {}\n", verdict, subject, finding);
    if (!advice.empty()) fmt::print("{:30}-> {}\n", "", advice);
    std::fflush(stdout);
  }

  unsigned problems_ = 0;
};

}  // namespace weft::tools
