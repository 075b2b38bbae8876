#include "weft/library_checks.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "base/config/settings.h"
#include "base/failure.h"
#include "base/os/file.h"
#include "base/text.h"
#include "client/child.h"
#include "client/discovery.h"
#include "client/library.h"
#include "weft/files.h"

namespace weft::tools {
namespace {

// Some mistakes show only against the providers and interfaces that exist, so the library is the judge.
std::string stderr_of_a_first_call() {
  return ask_child([] {
    const InheritedFd file(memfd_create("stderr", MFD_CLOEXEC));
    const InheritedFd usual(dup(STDERR_FILENO));
    if (dup2(file.get(), STDERR_FILENO) < 0) fail_errno("capturing stderr");
    discover(nullptr);
    dup2(usual.get(), STDERR_FILENO);
    lseek(file.get(), 0, SEEK_SET);
    return read_rest(file.get());
  });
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

// The loader's own account of a program's libraries, as lines of "name => path (address)".
std::string list_libraries(const std::string& program) {
  // Through the environment, so that the shell never parses the name.
  setenv("WEFT_DOCTOR_PROGRAM", program.c_str(), 1);
  const std::unique_ptr<FILE, int (*)(FILE*)> ldd(
      popen(R"sh(path=$(command -v -- "$WEFT_DOCTOR_PROGRAM") && test -f "$path" -a -x "$path" &&
                 { echo found; ldd "$path" 2>&1; })sh",
            "re"),
      &pclose);
  if (!ldd) fail_errno("running ldd");
  return read_rest(fileno(ldd.get()));
}

// What a program gets that opens libfabric by name while it runs. Empty if there is none.
std::string libfabric_by_name() {
  return ask_child([] {
    link_map* entry = nullptr;
    void* handle = dlopen("libfabric.so.1", RTLD_LAZY);
    return std::string(handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, &entry) == 0 ? entry->l_name
                                                                                         : "");
  });
}

// Nothing if the listing has no libfabric, and an empty path if the loader found none.
std::optional<std::string> libfabric_in(std::string_view listing) {
  for (const std::string_view line : split(listing, '\n')) {
    const size_t arrow = line.find(" => ");
    // A preloaded library has a path and no arrow.
    if (line.substr(0, arrow).find("libfabric.so") == std::string_view::npos) continue;
    const std::string_view path =
        line.substr(0, line.rfind(" (")).substr(arrow == std::string_view::npos ? 0 : arrow + 4);
    return std::string(path == "not found" ? "" : path);
  }
  return std::nullopt;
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
  const std::string listing = list_libraries(program);
  if (listing.empty())
    return diagnosis.problem(program, "no such program",
                             "give the path of an executable file, or a name on the PATH");

  const std::optional<std::string> linked = libfabric_in(listing);
  const std::string library = linked ? *linked : libfabric_by_name();
  const std::string_view how = linked ? "loads" : "is not linked with libfabric; a plug-in of it would load";
  const std::string advice = fmt::format("to run it on Weft: weft run -- {}", program);
  std::error_code missing;
  if (library.empty()) {
    diagnosis.note(program, "finds no libfabric", advice);
  } else if (std::filesystem::equivalent(library, own_library(), missing)) {
    diagnosis.fine(program, fmt::format("{} this Weft, {}", how, library));
  } else {
    diagnosis.note(program, fmt::format("{} {}, which is not this Weft", how, library), advice);
  }
}

}  // namespace weft::tools
