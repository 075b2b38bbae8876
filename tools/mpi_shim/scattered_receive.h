// For a datatype that is not one run of bytes, MPI_Mrecv of Open MPI 4 and 5 receives into a buffer of its
// own, and reports success without copying anything out. The shim receives bytes, and scatters them itself.
#pragma once

#include "mpi_shim/open_mpi.h"

namespace weft::mpi_shim {

using MatchedReceive = int(void* buffer, int count, Handle type, Handle* message, Status* status);

// Whether the type is known to be one run of bytes in ascending order.
bool is_dense(Handle type);

// MPI_Mrecv for any type, by a `receive` that is right for dense ones.
int receive_scattered(MatchedReceive* receive, void* buffer, int count, Handle type, Handle* message,
                      Status& status);

// A request that has already ended with `status`.
int make_finished_request(const Status& status, Handle* request);

}  // namespace weft::mpi_shim
