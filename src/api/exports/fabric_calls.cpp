#include "api/exports/fabric_calls.h"

#include <cstring>

#include "api/boundary.h"
#include "api/catalogue/catalogue.h"
#include "api/exports/export.h"
#include "api/text/names.h"

namespace weft {

int getinfo_for(const Abi& abi, uint32_t version, const char* node, const char* service, uint64_t flags,
                const fi_info* hints, fi_info** info) {
  return guarded(kCoreLog, FI_LOG_CORE, [&] {
    if (info == nullptr) fail(FI_EINVAL, "fi_getinfo has nowhere to put its answer: info is null");
    *info = nullptr;
    if (version > kNewestApiVersion) {
      fail(FI_ENOSYS, "API version: asked for {}, offers at most {}", version_text(version),
           version_text(kNewestApiVersion));
    }
    Query query(version, node, service, flags, hints, abi);
    *info = discover(query).release();
    return *info != nullptr ? 0 : -FI_ENODATA;
  });
}

int fabric_for(const Abi& abi, const fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  return guarded(kCoreLog, FI_LOG_FABRIC, [&] {
    if (attr == nullptr || fabric == nullptr) fail(FI_EINVAL, "fi_fabric was given a null argument");
    fi_fabric_attr whole{.api_version = FI_VERSION(1, 0)};
    std::memcpy(&whole, attr, abi.fabric_attr);
    *fabric = open_named_fabric(whole, context);
    return 0;
  });
}

}  // namespace weft

WEFT_EXPORT uint32_t fi_version() { return weft::kApiVersion; }

WEFT_EXPORT int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
                           const fi_info* hints, fi_info** info) {
  return weft::getinfo_for(weft::kAbi19, version, node, service, flags, hints, info);
}

WEFT_EXPORT fi_info* fi_dupinfo(const fi_info* info) {
  return weft::duplicate_or_allocate(info, weft::kAbi19);
}

WEFT_EXPORT void fi_freeinfo(fi_info* info) { weft::InfoDeleter{}(info); }

WEFT_EXPORT int fi_fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  return weft::fabric_for(weft::kAbi19, attr, fabric, context);
}

WEFT_EXPORT int fi_fabric2(fi_info* info, fid_fabric** fabric, uint64_t flags, void* context) {
  if (info == nullptr || flags != 0) {
    return weft::kCoreLog.refuse(FI_EINVAL, FI_LOG_FABRIC, "fi_fabric2 needs an fi_info and takes no flags");
  }
  return weft::fabric_for(weft::kAbi19, info->fabric_attr, fabric, context);
}
