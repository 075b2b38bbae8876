#include <dlfcn.h>
#include <link.h>

#include <memory>

#include "base/failure.h"
#include "base/text.h"
#include "client/process/child.h"
#include "weft/files.h"
#include "weft/program_library.h"

namespace weft::tools {
namespace {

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

std::optional<ProgramLibrary> find_library_of(const std::string& program) {
  const std::string listing = list_libraries(program);
  if (listing.empty()) return std::nullopt;
  const std::optional<std::string> linked = libfabric_in(listing);
  return ProgramLibrary{linked ? *linked : libfabric_by_name(),
                        linked ? "loads" : "is not linked with libfabric; a plug-in of it would load",
                        fmt::format("to run it on Weft: weft run -- {}", program)};
}

}  // namespace weft::tools
