#pragma once

#include <rdma/fabric.h>

#include <memory>

#include "base/os/net/adapter.h"

namespace weft {

// For fi_info::nic, of a link that is up. Like any provider's, it is copied by FI_DUP and freed by fi_close,
// so another libfabric can own it. Its bus is left unknown unless `with_bus`.
fid_nic* make_nic(const std::shared_ptr<const Adapter>& adapter, bool with_bus);

}  // namespace weft
