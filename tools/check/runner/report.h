// Results as YAML and as JUnit XML.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "check/runner/result.h"

namespace weft::check {

size_t count(const std::vector<Result>& results, Outcome outcome);

// Valid UTF-8 without control characters: any other byte but tab and newline is spelled \xNN.
std::string as_text(std::string_view bytes);

std::string to_yaml(const std::string& provider, const std::vector<Result>& results);
std::string to_junit(const std::string& provider, const std::vector<Result>& results);

}  // namespace weft::check
