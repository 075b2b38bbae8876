// Where figures go: to a table as they come, or into one JSON document at the end.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/log/outline.h"
#include "bench/progress.h"

namespace weft::tools {

class Results {
 public:
  Results(bool json, std::string_view library, std::string_view heading, size_t steps);

  // Announces the next step. After an attempt that ended early, skip_to() sets the count right.
  void begin_step(std::string_view doing) { progress_.show(steps_begun_++, doing); }
  void skip_to(size_t steps) { steps_begun_ = steps; }

  void add(std::string_view table_row, std::initializer_list<Outline::Field> json_row);

  // Runs `measure`, and makes a note of what it throws.
  void attempt(const std::string& subject, const std::function<void()>& measure);

  // Returns the exit status.
  int finish();

 private:
  struct Note {
    std::string subject;
    std::string text;
    bool failure;
  };

  void add_note(Note note);

  std::optional<Outline> json_;
  Progress progress_;
  size_t steps_begun_ = 0;
  size_t rows_ = 0;
  std::vector<Note> notes_;
};

}  // namespace weft::tools
