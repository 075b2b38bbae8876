// MPI's matched probes and receives. Unless this process has an Open MPI that needs help, they only pass
// their arguments on. Fortran programs and profilers come in by the PMPI names.
#include "mpi_shim/open_mpi.h"
#include "mpi_shim/scattered_receive.h"
#include "mpi_shim/symbols.h"

namespace weft::mpi_shim {
namespace {

using Probe = int(int source, int tag, Handle communicator, int* found, Status* status);
using MatchedProbe = int(int source, int tag, Handle communicator, int* found, Handle* message,
                         Status* status);
using BlockingMatchedProbe = int(int source, int tag, Handle communicator, Handle* message, Status* status);
using StartMatchedReceive = int(void* buffer, int count, Handle type, Handle* message, Handle* request);

// Looks who has sent, and then claims from that rank by name, so that the claim can be acknowledged.
int claim_from_any(int tag, Handle communicator, int* found, Handle* message, Status* status) {
  static auto* const probe = next<Probe>("PMPI_Iprobe");
  static auto* const claim = next<MatchedProbe>("PMPI_Improbe");
  static auto* const no_message = open_mpi_symbol("ompi_message_null");
  int result = kSuccess;
  do {
    Status seen{};
    result = probe(kAnySource, tag, communicator, found, &seen);
    if (result != kSuccess) return result;
    if (*found == 0) {
      *message = no_message;
      return kSuccess;
    }
    result = claim(seen.source, tag, communicator, found, message, status);
  } while (result == kSuccess && *found == 0);  // another thread took it in between
  return result;
}

int improbe(MatchedProbe* usual, int source, int tag, Handle communicator, int* found, Handle* message,
            Status* status) {
  if (!forgets_to_acknowledge() || source != kAnySource)
    return usual(source, tag, communicator, found, message, status);
  return claim_from_any(tag, communicator, found, message, status);
}

int mprobe(BlockingMatchedProbe* usual, int source, int tag, Handle communicator, Handle* message,
           Status* status) {
  if (!forgets_to_acknowledge() || source != kAnySource)
    return usual(source, tag, communicator, message, status);
  int result = kSuccess;
  for (int found = 0; result == kSuccess && found == 0;)
    result = claim_from_any(tag, communicator, &found, message, status);
  return result;
}

int mrecv(MatchedReceive* usual, void* buffer, int count, Handle type, Handle* message, Status* status) {
  if (!forgets_to_scatter() || is_dense(type)) return usual(buffer, count, type, message, status);
  Status ignored{};
  return receive_scattered(usual, buffer, count, type, message, status != nullptr ? *status : ignored);
}

// Nothing calls back when a request ends, so the data is received here and now. The wait is short: the
// message has been matched, and Weft moves it whatever its sender is doing.
int imrecv(StartMatchedReceive* usual, void* buffer, int count, Handle type, Handle* message,
           Handle* request) {
  if (!forgets_to_scatter() || is_dense(type)) return usual(buffer, count, type, message, request);
  static auto* const receive = next<MatchedReceive>("PMPI_Mrecv");
  Status status{};
  const int result = receive_scattered(receive, buffer, count, type, message, status);
  return result != kSuccess ? result : make_finished_request(status, request);
}

}  // namespace

#define WEFT_MATCHED_CALLS(prefix)                                                                          \
  WEFT_INTERPOSE int prefix##Improbe(int source, int tag, Handle communicator, int* found, Handle* message, \
                                     Status* status) {                                                      \
    static auto* const usual = next<MatchedProbe>(__func__);                                                \
    return improbe(usual, source, tag, communicator, found, message, status);                               \
  }                                                                                                         \
  WEFT_INTERPOSE int prefix##Mprobe(int source, int tag, Handle communicator, Handle* message,              \
                                    Status* status) {                                                       \
    static auto* const usual = next<BlockingMatchedProbe>(__func__);                                        \
    return mprobe(usual, source, tag, communicator, message, status);                                       \
  }                                                                                                         \
  WEFT_INTERPOSE int prefix##Mrecv(void* buffer, int count, Handle type, Handle* message, Status* status) { \
    static auto* const usual = next<MatchedReceive>(__func__);                                              \
    return mrecv(usual, buffer, count, type, message, status);                                              \
  }                                                                                                         \
  WEFT_INTERPOSE int prefix##Imrecv(void* buffer, int count, Handle type, Handle* message,                  \
                                    Handle* request) {                                                      \
    static auto* const usual = next<StartMatchedReceive>(__func__);                                         \
    return imrecv(usual, buffer, count, type, message, request);                                            \
  }

WEFT_MATCHED_CALLS(MPI_)
WEFT_MATCHED_CALLS(PMPI_)

}  // namespace weft::mpi_shim
