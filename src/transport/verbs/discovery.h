#pragma once

#include <string>
#include <vector>

#include "base/net/interfaces.h"

namespace weft::verbs {

struct RdmaInterface {
  Interface interface;
  // As the kernel names it: "mlx5_0".
  std::string device;
};

// Those of `interfaces` that belong to an RDMA device and that the settings admit. Throws FI_ENODATA,
// with the reason, rather than find none.
std::vector<RdmaInterface> rdma_interfaces(const std::vector<Interface>& interfaces);

}  // namespace weft::verbs
