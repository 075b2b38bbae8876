#include "weft/launch/mpi_paths.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/config/settings_file.h"
#include "base/text.h"
#include "weft/files.h"

namespace weft::tools {
namespace {

constexpr std::string_view kOpenMpiPrefix = "OMPI_MCA_";

// The lists say what to leave out. Open MPI stops if it lacks a component that is asked for by name, whereas
// with these it falls back on its own transports. They replace the lists of Debian's openmpi-mca-params.conf.
std::vector<Variable> open_mpi_parameters(const NameFilter& providers) {
  std::vector<Variable> parameters{
      // Windows use Weft's RMA (osc rdma over btl ofi).
      {"osc", "^ucx"},
      {"btl", "^uct,openib,usnic"},
      // If version 4 chooses the btl itself, its ranks can choose differently.
      {"osc_rdma_btls", "ofi"},
      // As in version 5, a window that is allocated within one host is plain shared memory (osc sm). The shim
      // knows this value as ours.
      {"osc_rdma_priority", "20"},
  };
  // Open MPI passes over tcp, shm, udp and sockets unless it is told otherwise. It gives libfabric up if both
  // of its lists are set, and the one that users set is the first. So the second is ours only where it must
  // be.
  if (providers.excludes()) {
    parameters.push_back({"opal_common_ofi_provider_exclude", "usnic"});
  } else if (!providers.names().empty()) {
    parameters.push_back({"opal_common_ofi_provider_include", providers.to_string()});
  }
  if (same_ignoring_case(providers.to_string(), "shm")) {
    // The tagged path insists on a provider that reaches other hosts, so messages take btl ofi too.
    parameters.insert(parameters.end(),
                      {{"pml", "ob1"}, {"btl_ofi_mode", "2"}, {"btl_vader_exclusivity", "1"}});
  } else {
    // That leaves the tagged path (pml cm, mtl ofi) with the highest priority.
    parameters.insert(parameters.end(), {{"pml", "^ucx,yalla"}, {"mtl", "^psm,psm2,portals4"}});
  }
  return parameters;
}

// A variable of ours would override these.
Assignments users_open_mpi_parameters() {
  const std::string path = fmt::format("{}/.openmpi/mca-params.conf", view_of(std::getenv("HOME")));
  Assignments parameters;
  parse_assignments(read_file(path).value_or(""), path, parameters);
  return parameters;
}

}  // namespace

std::vector<Variable> mpi_path_choices(const NameFilter& providers) {
  std::vector<Variable> choices;
  const Assignments users = users_open_mpi_parameters();
  for (const auto& [name, value] : open_mpi_parameters(providers)) {
    if (users.find(upper_case(name)) == nullptr)
      choices.push_back({std::string(kOpenMpiPrefix) + name, value});
  }
  choices.insert(choices.end(),
                 {{"MPIR_CVAR_CH4_NETMOD", "ofi"}, {"MPIR_CVAR_NOLOCAL", "1"}, {"I_MPI_FABRICS", "ofi"}});
  std::erase_if(choices, [](const Variable& choice) { return std::getenv(choice.name.c_str()) != nullptr; });
  return choices;
}

}  // namespace weft::tools
