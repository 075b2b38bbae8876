// Open MPI 4 does not acknowledge an MPI_Ssend that MPI_Mrecv takes, so the sender waits for ever. The shim
// sends that acknowledgement.
#pragma once

#include <rdma/fabric.h>

namespace weft::mpi_shim {

// For the endpoints that will be opened on `fabric`. Of their calls only fi_trecvmsg is diverted, which
// Open MPI uses for probes alone. A probe must name its source, since nothing else tells whom to answer.
void acknowledge_claims_on(fid_fabric& fabric);

}  // namespace weft::mpi_shim
