// With most providers, Intel MPI crashes in MPI_Put if it uses their RMA. Its windows work over messages. The
// variable that chooses those is MPICH's too, so only a rank can tell whether to set it.
#include <dlfcn.h>

#include <cstdlib>

namespace weft::mpi_shim {
namespace {

[[gnu::constructor]] void keep_intel_mpi_from_rma() {
  const bool linked = dlsym(RTLD_DEFAULT, "I_MPI_Check_image_status") != nullptr;
  dlerror();  // a miss must not become the program's error
  // An interpreter loads its MPI later, but Intel's launcher has left this.
  const bool launched = std::getenv("I_MPI_INFO_NP") != nullptr;
  if (linked || launched) setenv("MPIR_CVAR_CH4_OFI_ENABLE_RMA", "0", 0);
}

}  // namespace
}  // namespace weft::mpi_shim
