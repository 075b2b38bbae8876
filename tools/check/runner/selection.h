// Which cases a run includes: filters, exclusions and exclude files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "check/check.h"
#include "check/scenario.h"

namespace weft::check {

// A pattern is a shell glob over a whole name or over its leading parts: "rma" matches "rma/sizes".
// Case and outer blanks do not matter.
bool matches(const std::string& pattern, const std::string& name);

// What someone probably meant by a pattern that matches nothing.
std::string nearest_pattern(const std::string& pattern, const std::vector<Case>& cases);

// Patterns between commas or on lines of their own; '#' starts a comment. Line ends, outer blanks and a
// byte-order mark do not matter.
std::vector<std::string> parse_exclude_file(std::string_view content);

struct Selection {
  std::vector<Case> cases;
  std::vector<std::string> excluded;
  std::vector<std::string> idle_exclusions;  // patterns that match no case at all
};

// Throws std::runtime_error for an unreadable file, or a filter that matches nothing.
Selection select_cases(const std::vector<Case>& all, const Options& options);

}  // namespace weft::check
