// Recognises Open MPI inside each rank, so it does not matter what started the job.
#include "mpi_shim/open_mpi.h"

#include <dlfcn.h>
#include <rdma/fabric.h>

#include <array>
#include <cstdlib>
#include <string_view>

#include "mpi_shim/symbols.h"
#include "mpi_shim/synchronous_ack.h"

namespace weft::mpi_shim {
namespace {

// Major, minor and release.
using Version = std::array<long, 3>;

// Written during MPI_Init, before any call that reads them.
void* mpi_library = nullptr;
Version open_mpi_version{};
bool messages_use_libfabric = false;
bool windows_use_libfabric = false;

void recognise_open_mpi() {
  constexpr size_t kLongestText = 256;  // MPI_MAX_LIBRARY_VERSION_STRING
  constexpr std::string_view kProduct = "Open MPI v";
  const void* open_mpi_only = find_next("ompi_mpi_init");
  if (open_mpi_only == nullptr) return;
  mpi_library = dlopen(file_at(open_mpi_only), RTLD_LAZY | RTLD_NOLOAD);
  std::array<char, kLongestText> text{};
  int length = 0;
  call_open_mpi<"PMPI_Get_library_version">(text.data(), &length);
  if (!std::string_view(text.data()).starts_with(kProduct)) return;
  char* before_number = &text[kProduct.size() - 1];
  for (long& number : open_mpi_version) number = std::strtol(before_number + 1, &before_number, 10);
}

// A program can have other users of libfabric beside its MPI.
void on_fabric_opened(fid_fabric& fabric, std::string_view by_path) {
  const std::string_view by = by_path.substr(by_path.rfind('/') + 1);
  const bool for_messages = by.starts_with("mca_mtl_ofi") || by.starts_with("libmpi");
  const bool for_windows = by.starts_with("mca_btl_ofi") || by.starts_with("libopen-pal");
  if (!for_messages && !for_windows) return;
  recognise_open_mpi();
  if (for_messages) messages_use_libfabric = true;
  if (for_windows) windows_use_libfabric = true;
  if (for_messages && forgets_to_acknowledge()) acknowledge_claims_on(fabric);
}

}  // namespace

bool forgets_to_acknowledge() { return messages_use_libfabric && open_mpi_version[0] == 4; }

// Version 5 opens every fabric from libopen-pal, so only its choice of an MTL shows which path messages take.
bool forgets_to_scatter() {
  if (open_mpi_version[0] != 5) return forgets_to_acknowledge();
  static const auto* const chosen_mtl = static_cast<void* const*>(open_mpi_symbol("ompi_mtl"));
  return chosen_mtl == nullptr || *chosen_mtl != nullptr;
}

bool mishandles_windows_across_hosts() { return windows_use_libfabric && open_mpi_version[0] == 4; }

bool crashes_on_own_word() {
  return windows_use_libfabric && Version{4, 1, 0} <= open_mpi_version &&
         open_mpi_version <= Version{4, 1, 4};
}

void* open_mpi_symbol(const char* name) {
  // A program that names a predefined handle holds the copy of it that counts.
  void* global = dlsym(RTLD_DEFAULT, name);
  return global != nullptr ? global : dlsym(mpi_library, name);
}

WEFT_INTERPOSE int fi_fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  static auto* const open_fabric = next<decltype(::fi_fabric)>("fi_fabric");
  const int result = open_fabric(attr, fabric, context);
  if (result == 0) on_fabric_opened(**fabric, file_at(__builtin_return_address(0)));
  return result;
}

}  // namespace weft::mpi_shim
