// weft top.
#pragma once

#include "weft/job/survey.h"

namespace weft::tools {

struct TopOptions {
  pid_t pid = 0;
  bool once = false;
  double interval = 1;
  double time_limit = 2;
};

// What the job did between two surveys. If there are more processes than `most_lines` has room for, those
// that differ from the majority come first.
std::string render_top(const Survey& before, const Survey& now, size_t most_lines);

int run_top(const TopOptions& options);

}  // namespace weft::tools
