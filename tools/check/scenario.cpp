#include "check/scenario.h"

#include <algorithm>

namespace weft::check {
namespace {

const Scenario*& newest_scenario() {
  static const Scenario* newest = nullptr;
  return newest;
}

}  // namespace

Scenario::Scenario(const char* topic, const char* name, void (*body)(), Traits traits) noexcept
    : topic_(topic), name_(name), body_(body), traits_(traits), next_(newest_scenario()) {
  newest_scenario() = this;
}

void Scenario::expand(std::vector<Case>& cases, const std::string& topic, Messages messages) const {
  const bool several_sizes = traits_.sides[1] != 0;
  for (const int sides : traits_.sides) {
    if (sides == 0) break;
    std::string name = topic + "/" + name_;
    if (several_sizes) name += "/" + std::to_string(sides);
    cases.push_back({name, body_, sides, messages, false});
    if (traits_.connected) cases.push_back({"connected/" + name, body_, sides, messages, true});
  }
}

std::vector<Case> Scenario::all_cases() {
  std::vector<Case> cases;
  for (const Scenario* scenario = newest_scenario(); scenario != nullptr; scenario = scenario->next_) {
    if (scenario->topic_ != nullptr) {
      scenario->expand(cases, scenario->topic_, Messages::kUnspecified);
    } else {
      scenario->expand(cases, "msg", Messages::kPlain);
      scenario->expand(cases, "tagged", Messages::kTagged);
    }
  }
  std::sort(cases.begin(), cases.end(), [](const Case& a, const Case& b) { return a.name < b.name; });
  return cases;
}

}  // namespace weft::check
