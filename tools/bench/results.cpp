#include "bench/results.h"

#include <algorithm>
#include <cstdlib>

#include "bench/measurement.h"

namespace weft::tools {

Results::Results(bool json, std::string_view library, std::string_view heading, size_t steps)
    : progress_(steps) {
  if (json) {
    json_.emplace(Outline::Format::kJson);
    json_->fields({{"library", library}});
    json_->begin_list("results");
  } else {
    fmt::print("{}\n\n{}\n", library, heading);
    std::fflush(stdout);
  }
}

void Results::add(std::string_view table_row, std::initializer_list<Outline::Field> json_row) {
  ++rows_;
  if (json_) return json_->row(json_row);
  progress_.clear();
  fmt::print("{}\n", table_row);
  std::fflush(stdout);
}

void Results::attempt(const std::string& subject, const std::function<void()>& measure) {
  try {
    measure();
  } catch (const NotOffered& reason) {
    add_note({subject, reason.what(), false});
  } catch (const std::exception& error) {
    add_note({subject, error.what(), true});
  }
}

void Results::add_note(Note note) {
  progress_.clear();
  fmt::print(stderr, "{}: {}{}\n", note.subject, note.failure ? "FAILED: " : "", note.text);
  notes_.push_back(std::move(note));
}

int Results::finish() {
  progress_.clear();
  if (json_) {
    json_->end();
    json_->begin_list("notes");
    for (const Note& note : notes_)
      json_->row({{"subject", note.subject}, {"failure", note.failure}, {"text", note.text}});
    fmt::print("{}", std::move(*json_).finish());
  }
  if (rows_ == 0) fmt::print(stderr, "nothing was measured\n");
  const bool failed =
      std::any_of(notes_.begin(), notes_.end(), [](const Note& note) { return note.failure; });
  return failed || rows_ == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace weft::tools
