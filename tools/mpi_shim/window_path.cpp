// Across hosts, the RMA path of Open MPI 4 (osc rdma) deadlocks on a dynamic window, and before 4.1.5 it
// looks for a rank on the wrong host unless all hosts have equally many. Such windows go over messages
// instead (osc pt2pt). That path refuses MPI_THREAD_MULTIPLE, so a program of that level stays on the first.
#include "mpi_shim/open_mpi.h"
#include "mpi_shim/symbols.h"

namespace weft::mpi_shim {
namespace {

// What `weft run` sets, and a value below that of osc pt2pt.
constexpr int kUsualPriority = 20;
constexpr int kLowPriority = 5;

// Open MPI reads it for each new window. Null if it has no such parameter.
int* rma_path_priority() {
  int index = 0;
  int* value = nullptr;
  if (call_open_mpi<"mca_base_var_find_by_name">("osc_rdma_priority", &index) == kSuccess)
    call_open_mpi<"mca_base_var_get_value">(index, &value, nullptr, nullptr);
  return value;
}

bool threads_may_call() {
  constexpr int kThreadMultiple = 3;
  int level = 0;
  call_open_mpi<"PMPI_Query_thread">(&level);
  return level == kThreadMultiple;
}

// These two are collective, as the making of a window is. The ranks of a job may be different programs.
bool holds_for_all(bool holds, Handle communicator) {
  int here = holds ? 1 : 0;
  int everywhere = 0;
  call_open_mpi<"PMPI_Allreduce">(&here, &everywhere, 1, open_mpi_symbol("ompi_mpi_int"),
                                  open_mpi_symbol("ompi_mpi_op_min"), communicator);
  return everywhere != 0;
}

bool spans_hosts(Handle communicator) {
  constexpr int kSharedMemory = 0;
  Handle neighbours = nullptr;
  if (call_open_mpi<"PMPI_Comm_split_type">(communicator, kSharedMemory, 0,
                                            open_mpi_symbol("ompi_mpi_info_null"), &neighbours) != kSuccess) {
    return false;
  }
  int all = 0;
  int here = 0;
  call_open_mpi<"PMPI_Comm_size">(communicator, &all);
  call_open_mpi<"PMPI_Comm_size">(neighbours, &here);
  call_open_mpi<"PMPI_Comm_free">(&neighbours);
  return here < all;
}

template <class Make>
int make_window(Handle communicator, Make make) {
  if (!mishandles_windows_across_hosts()) return make();
  int* priority = threads_may_call() ? nullptr : rma_path_priority();
  const bool may_divert = priority != nullptr && *priority == kUsualPriority;
  if (!holds_for_all(may_divert, communicator) || !may_divert || !spans_hosts(communicator)) return make();
  *priority = kLowPriority;
  const int result = make();
  *priority = kUsualPriority;
  return result;
}

}  // namespace

#define WEFT_WINDOW_CALLS(prefix)                                                                          \
  WEFT_INTERPOSE int prefix##Win_create(void* base, ptrdiff_t size, int unit, Handle info,                 \
                                        Handle communicator, Handle* window) {                             \
    static auto* const usual = next<decltype(prefix##Win_create)>(__func__);                               \
    return make_window(communicator, [&] { return usual(base, size, unit, info, communicator, window); }); \
  }                                                                                                        \
  WEFT_INTERPOSE int prefix##Win_allocate(ptrdiff_t size, int unit, Handle info, Handle communicator,      \
                                          void* base, Handle* window) {                                    \
    static auto* const usual = next<decltype(prefix##Win_allocate)>(__func__);                             \
    return make_window(communicator, [&] { return usual(size, unit, info, communicator, base, window); }); \
  }                                                                                                        \
  WEFT_INTERPOSE int prefix##Win_create_dynamic(Handle info, Handle communicator, Handle* window) {        \
    static auto* const usual = next<decltype(prefix##Win_create_dynamic)>(__func__);                       \
    return make_window(communicator, [&] { return usual(info, communicator, window); });                   \
  }

WEFT_WINDOW_CALLS(MPI_)
WEFT_WINDOW_CALLS(PMPI_)

}  // namespace weft::mpi_shim
