#pragma once

#include <rdma/fabric.h>

#include <cstddef>

namespace weft {

// How many bytes of each struct a binary has, by the libfabric that it was built against. Fields were only
// ever appended, so an old size is the offset of the first field that came later.
struct Abi {
  size_t info = sizeof(fi_info);
  size_t tx_attr = sizeof(fi_tx_attr);
  size_t ep_attr = sizeof(fi_ep_attr);
  size_t domain_attr = sizeof(fi_domain_attr);
  size_t fabric_attr = sizeof(fi_fabric_attr);
};

inline constexpr Abi kAbi10{.info = offsetof(fi_info, nic),
                            .tx_attr = offsetof(fi_tx_attr, tclass),
                            .ep_attr = offsetof(fi_ep_attr, auth_key_size),
                            .domain_attr = offsetof(fi_domain_attr, cntr_cnt),
                            .fabric_attr = offsetof(fi_fabric_attr, api_version)};
inline constexpr Abi kAbi11{.info = offsetof(fi_info, nic),
                            .tx_attr = offsetof(fi_tx_attr, tclass),
                            .domain_attr = offsetof(fi_domain_attr, tclass)};
inline constexpr Abi kAbi12{.tx_attr = offsetof(fi_tx_attr, tclass),
                            .domain_attr = offsetof(fi_domain_attr, tclass)};
inline constexpr Abi kAbi13{.domain_attr = offsetof(fi_domain_attr, max_ep_auth_key)};
inline constexpr Abi kAbi17{.domain_attr = offsetof(fi_domain_attr, max_group_id)};
inline constexpr Abi kAbi18{.domain_attr = offsetof(fi_domain_attr, max_cntr_value)};
// That of our own headers.
inline constexpr Abi kAbi19{};
// libfabric 2.7 appends a field for FI_XPU to two structs. Weft leaves room for them and copies them.
inline constexpr Abi kAbi110{.ep_attr = sizeof(fi_ep_attr) + sizeof(void*),
                             .domain_attr = sizeof(fi_domain_attr) + sizeof(size_t)};
// What we allocate, so that any binary can read it.
inline constexpr Abi kNewestAbi = kAbi110;

// The layout that a program asking for `api_version` is sure to have, as far as Weft reads it.
constexpr const Abi& abi_of_api(uint32_t api_version) {
  if (api_version >= FI_VERSION(2, 5)) return kAbi19;
  if (api_version >= FI_VERSION(2, 0)) return kAbi18;
  if (api_version >= FI_VERSION(1, 20)) return kAbi17;
  if (api_version >= FI_VERSION(1, 9)) return kAbi13;
  if (api_version >= FI_VERSION(1, 7)) return kAbi12;
  if (api_version >= FI_VERSION(1, 5)) return kAbi11;
  return kAbi10;
}

inline constexpr uint32_t kApiVersion = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
// The most that a program may ask for. All that 2.7 adds is the capability FI_XPU, which is optional.
inline constexpr uint32_t kNewestApiVersion = FI_VERSION(2, 7);
inline constexpr uint64_t kXpuCapability = uint64_t{1} << 44;

}  // namespace weft
