#include "weft/library_checks.h"

#include <array>
#include <filesystem>
#include <optional>

#include "base/config/settings.h"
#include "base/failure.h"
#include "base/os/file.h"
#include "base/text.h"
#include "client/discovery.h"
#include "client/library.h"
#include "client/process/child.h"
#include "weft/program_library.h"

namespace weft::tools {
namespace {

const Role kFirstCallRole("first-call", [](Line& /*to_parent*/) { discover(nullptr); });

// Some mistakes show only against the providers and interfaces that exist, so the library is the judge.
std::string stderr_of_a_first_call() {
  const Child caller(kFirstCallRole, {.captures_output = true});
  std::string text;
  std::array<char, 4096> block{};
  while (const size_t size = caller.read_output(block)) text.append(block.data(), size);
  return text;
}

// Each line gives a value in force, and where it came from.
std::string describe_settings() {
  const Assignments given = given_settings();
  Assignments accepted;
  for (const Assignment& assignment : given.list) {
    if (read_settings({.list = {assignment}}).complaints.empty()) accepted.list.push_back(assignment);
  }
  std::string lines;
  for (const Assignment& assignment : accepted.list) {
    if (accepted.find(assignment.name) != &assignment || !assignment.name.starts_with("FI_")) continue;
    const bool secret =
        assignment.name.find("KEY") != std::string::npos || assignment.name == "FI_WEFT_REPORT_TO";
    lines += fmt::format("{}={}, from {}\n", assignment.name,
                         secret && !assignment.value.empty() ? "(not shown)" : assignment.value,
                         assignment.origin.empty() ? "the environment" : assignment.origin);
  }
  return lines.empty() ? "all at their defaults" : lines;
}

std::string describe_settings_files() {
  std::string lines;
  for (const SettingsFile& file : settings_files())
    lines += fmt::format("{}{}\n", file.path, path_exists(file.path.c_str()) ? "" : " (does not exist)");
  return lines.empty() ? "none are read" : lines;
}

void check_settings(Diagnosis& diagnosis) {
  constexpr std::string_view kComplaint = "weft: ";
  diagnosis.fine("settings files", describe_settings_files());
  diagnosis.fine("settings", describe_settings());
  const std::string text = stderr_of_a_first_call();
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(kComplaint)) continue;
    diagnosis.problem("settings", line.substr(kComplaint.size()),
                      "correct it; fi_info -e lists the settings");
  }
}

}  // namespace

bool check_library(Diagnosis& diagnosis) {
  try {
    diagnosis.fine("library", describe_library());
  } catch (const std::exception& error) {
    diagnosis.problem("library", error.what(), "build or install Weft again");
    return false;
  }
  check_settings(diagnosis);
  try {
    diagnosis.fine("providers", list_providers());
    return true;
  } catch (const std::exception& error) {
    diagnosis.problem("providers", error.what(), "unset FI_PROVIDER, or name a provider that this host has");
    return false;
  }
}

void check_program(Diagnosis& diagnosis, const std::string& program) {
  const std::optional<ProgramLibrary> found = find_library_of(program);
  if (!found)
    return diagnosis.problem(program, "no such program",
                             "give the path of an executable file, or a name on the PATH");

  std::error_code missing;
  if (found->path.empty()) {
    diagnosis.note(program, "finds no libfabric", found->advice);
  } else if (std::filesystem::equivalent(found->path, own_library(), missing)) {
    diagnosis.fine(program, fmt::format("{} this Weft, {}", found->how, found->path));
  } else {
    diagnosis.note(program, fmt::format("{} {}, which is not this Weft", found->how, found->path),
                   found->advice);
  }
}

}  // namespace weft::tools
