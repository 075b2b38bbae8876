// On a window within one host, Open MPI 4.1.0 to 4.1.4 do not register a rank's memory for that rank itself,
// and crash when they give its 8-byte MPI_Compare_and_swap to libfabric all the same. The processor does it
// instead. That is as atomic: Open MPI takes no lock for this call, and Weft applies the other ranks' with
// the same instruction.
#include <atomic>
#include <cstdint>
#include <cstring>

#include "mpi_shim/open_mpi.h"
#include "mpi_shim/symbols.h"

namespace weft::mpi_shim {
namespace {

using CompareAndSwap = int(const void* desired, const void* expected, void* result, Handle type, int target,
                           ptrdiff_t displacement, Handle window);

enum WindowAttribute { kBase = 7, kSize, kDisplacementUnit, kFlavor };
constexpr int kCreatedFlavor = 1;

template <class Value>
Value* attribute_of(Handle window, WindowAttribute key) {
  Value* value = nullptr;
  int found = 0;
  call_open_mpi<"PMPI_Win_get_attr">(window, static_cast<int>(key), &value, &found);
  return value;
}

int own_rank_in(Handle window) {
  Handle group = nullptr;
  int rank = 0;
  call_open_mpi<"PMPI_Win_get_group">(window, &group);
  call_open_mpi<"PMPI_Group_rank">(group, &rank);
  call_open_mpi<"PMPI_Group_free">(&group);
  return rank;
}

// Null if the call is not of the kind that crashes, or is Open MPI's to refuse.
uint64_t* own_word(Handle type, int target, ptrdiff_t displacement, Handle window) {
  int size = 0;
  call_open_mpi<"PMPI_Type_size">(type, &size);
  if (size != sizeof(uint64_t) || target != own_rank_in(window)) return nullptr;
  if (*attribute_of<int>(window, kFlavor) != kCreatedFlavor) return nullptr;
  const ptrdiff_t offset = displacement * *attribute_of<int>(window, kDisplacementUnit);
  if (offset < 0 || offset > *attribute_of<ptrdiff_t>(window, kSize) - size) return nullptr;
  return reinterpret_cast<uint64_t*>(attribute_of<char>(window, kBase) + offset);
}

int compare_and_swap(CompareAndSwap* usual, const void* desired, const void* expected, void* result,
                     Handle type, int target, ptrdiff_t displacement, Handle window) {
  uint64_t* word = crashes_on_own_word() ? own_word(type, target, displacement, window) : nullptr;
  if (word == nullptr) return usual(desired, expected, result, type, target, displacement, window);
  uint64_t seen = 0;
  uint64_t replacement = 0;
  std::memcpy(&seen, expected, sizeof seen);
  std::memcpy(&replacement, desired, sizeof replacement);
  // A rank that waits for a lock this way makes no other call, and its peers' operations need one.
  if (!std::atomic_ref(*word).compare_exchange_strong(seen, replacement))
    call_open_mpi<"opal_progress", void>();
  std::memcpy(result, &seen, sizeof seen);
  return kSuccess;
}

}  // namespace

#define WEFT_COMPARE_AND_SWAP(name)                                                                         \
  WEFT_INTERPOSE int name(const void* desired, const void* expected, void* result, Handle type, int target, \
                          ptrdiff_t displacement, Handle window) {                                          \
    static auto* const usual = next<CompareAndSwap>(__func__);                                              \
    return compare_and_swap(usual, desired, expected, result, type, target, displacement, window);          \
  }

WEFT_COMPARE_AND_SWAP(MPI_Compare_and_swap)
WEFT_COMPARE_AND_SWAP(PMPI_Compare_and_swap)

}  // namespace weft::mpi_shim
