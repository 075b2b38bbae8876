#pragma once

#include <string>
#include <vector>

#include "base/interfaces.h"

namespace weft::verbs {

struct RdmaInterface {
  Interface interface;
  // As the kernel names it: "mlx5_0".
  std::string device;
};

// The addresses that belong to an RDMA device and that the settings admit, best first. Throws FI_ENODATA,
// with the reason, rather than find none.
std::vector<RdmaInterface> list_rdma_interfaces();

}  // namespace weft::verbs
