#include "weft/run.h"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdlib>

#include "base/failure.h"
#include "base/text.h"
#include "client/library.h"

namespace weft::tools {
namespace {

void set(const char* name, const std::string& value) {
  if (setenv(name, value.c_str(), 1) != 0) fail_errno("setting the environment");
}

void set_unless_given(const char* name, const std::string& value) {
  if (std::getenv(name) == nullptr) set(name, value);
}

void preload(const std::string& library) {
  if (library.find_first_of(" :") != std::string::npos) {
    fail(FI_EINVAL, "the loader cannot preload {}: its path has a space or a colon", library);
  }
  // Last, because a sanitizer's runtime insists on coming first. Of two libfabrics the first would win.
  std::string list;
  std::string given(view_of(std::getenv("LD_PRELOAD")));
  std::replace(given.begin(), given.end(), ' ', ':');
  for (const std::string_view other : split(given, ':')) {
    if (other.find("libfabric.so") == std::string_view::npos) list += fmt::format("{}:", other);
  }
  set("LD_PRELOAD", list + library);
  set("I_MPI_OFI_LIBRARY", library);
}

// Left alone, each MPI prefers its own shared memory, and Open MPI its own tcp.
void steer_mpi_to_libfabric(const RunOptions& options) {
  const std::string provider(view_of(std::getenv("FI_PROVIDER")));
  if (provider == "shm") {
    // Open MPI's tagged path insists on a provider that reaches other hosts.
    set_unless_given("OMPI_MCA_pml", "ob1");
    set_unless_given("OMPI_MCA_btl", "self,ofi");
    set_unless_given("OMPI_MCA_btl_ofi_mode", "1");
  } else {
    set_unless_given("OMPI_MCA_pml", "cm");
    set_unless_given("OMPI_MCA_mtl", "ofi");
  }
  if (!provider.empty() && !provider.starts_with('^'))
    set_unless_given("OMPI_MCA_opal_common_ofi_provider_include", provider);
  set_unless_given("MPIR_CVAR_CH4_NETMOD", "ofi");
  set_unless_given("MPIR_CVAR_NOLOCAL", "1");
  set_unless_given("I_MPI_FABRICS", "ofi");

  // Open MPI's launcher passes only the named variables to other hosts, and refuses this list beside -x.
  const std::string& program = options.command.front();
  const std::string_view name = std::string_view(program).substr(program.rfind('/') + 1);
  const bool launcher = name.starts_with("mpirun") || name.starts_with("mpiexec");
  if (launcher && std::find(options.command.begin(), options.command.end(), "-x") == options.command.end()) {
    set_unless_given("OMPI_MCA_mca_base_env_list",
                     provider.empty() ? "LD_PRELOAD" : "LD_PRELOAD;FI_PROVIDER");
  }
}

}  // namespace

int run_on_weft(const RunOptions& options) {
  Supervisor supervisor(options.supervision);
  preload(own_library());
  if (!options.provider.empty()) set("FI_PROVIDER", options.provider);
  if (!options.keep_mpi_defaults) steer_mpi_to_libfabric(options);
  return supervisor.run(options.command);
}

}  // namespace weft::tools
