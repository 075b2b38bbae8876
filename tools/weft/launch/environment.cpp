#include "weft/launch/environment.h"

#include <fmt/format.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdlib>

#include "base/config/settings.h"
#include "base/failure.h"
#include "base/os/file.h"
#include "base/text.h"
#include "client/library.h"
#include "weft/launch/mpi_paths.h"

namespace weft::tools {
namespace {

// Ours come last, because a sanitizer's runtime insists on coming first. Of two libfabrics the first would
// win.
std::string preload_list() {
  std::string given(view_of(std::getenv("LD_PRELOAD")));
  std::replace(given.begin(), given.end(), ' ', ':');
  std::vector<std::string_view> libraries = split(given, ':');
  std::erase_if(libraries, [](std::string_view library) {
    return library.find("libfabric.so") != std::string_view::npos || library.ends_with("/libweft-mpi.so");
  });
  const std::vector<std::string> ours = own_preloads();
  libraries.insert(libraries.end(), ours.begin(), ours.end());
  return fmt::format("{}", fmt::join(libraries, ":"));
}

// Open MPI 5 passes to other hosts what PMIx collects by these patterns. The shim sees to Open MPI 4, and
// Hydra and Slurm pass everything.
Variable patterns_for_other_hosts() {
  constexpr const char* kName = "PMIX_MCA_pmdl_ompi_include_envars";
  const char* given = std::getenv(kName);
  std::vector<std::string_view> patterns = split(given != nullptr ? given : "OMPI_*,OPAL_*", ',');
  for (const std::string_view ours : {"FI_*", "LD_PRELOAD"}) {
    if (std::find(patterns.begin(), patterns.end(), ours) == patterns.end()) patterns.push_back(ours);
  }
  return {kName, fmt::format("{}", fmt::join(patterns, ","))};
}

// It may come from a file. Mistakes there are for the library to name.
NameFilter offered_providers(const LaunchOptions& options) {
  if (!options.provider.empty()) return NameFilter(options.provider);
  return read_settings(given_settings()).values.providers;
}

}  // namespace

std::vector<std::string> own_preloads() {
  const std::string library = own_library();
  if (library.find_first_of(" :") != std::string::npos)
    fail(FI_EINVAL, "the loader cannot preload {}: its path has a space or a colon", library);
  const std::string shim = library.substr(0, library.rfind('/')) + "/libweft-mpi.so";
  if (!path_exists(shim.c_str())) fail(FI_ENOENT, "{} is missing; build or install Weft again", shim);
  return {shim, library};
}

std::vector<Variable> launch_environment(const LaunchOptions& options) {
  std::vector<Variable> variables{
      {"LD_PRELOAD", preload_list()}, {"I_MPI_OFI_LIBRARY", own_library()}, patterns_for_other_hosts()};
  if (!options.provider.empty()) variables.push_back({"FI_PROVIDER", options.provider});
  if (options.keep_mpi_defaults) return variables;
  for (Variable& choice : mpi_path_choices(offered_providers(options)))
    variables.push_back(std::move(choice));
  return variables;
}

}  // namespace weft::tools
