// The entry point of libweft-fi.so, the plug-in that gives a stock libfabric the weft provider.

#include <rdma/providers/fi_prov.h>

#include <algorithm>

#include "api/boundary.h"
#include "api/discovery/builtin.h"
#include "api/exports/export.h"
#include "api/objects/open/open_fabric.h"

namespace weft {
namespace {

constexpr const char* kName = "weft";

const Provider& weft_provider() {
  const auto table = provider_table();
  return *std::find_if(table.begin(), table.end(),
                       [](const Provider& provider) { return std::string_view(provider.name) == kName; });
}

// The libfabric that loads us may be older than our headers, but the program cannot be using fields newer
// than its API version.
int getinfo(uint32_t version, const char* node, const char* service, uint64_t flags, const fi_info* hints,
            fi_info** info) {
  const Provider& provider = weft_provider();
  return guarded(provider.log, FI_LOG_CORE, [&] {
    Query query(version, node, service, flags, hints, abi_of_api(version));
    Objections objections;
    *info = ask_builtin(provider, query, objections).release();
    if (*info != nullptr) return 0;
    for (const std::string& sentence : objections.sentences()) provider.log.warn(FI_LOG_CORE, "{}", sentence);
    return -FI_ENODATA;
  });
}

int fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  const Provider& provider = weft_provider();
  return guarded(provider.log, FI_LOG_FABRIC, [&] {
    *fabric = open_fabric(provider, *attr, context);
    return 0;
  });
}

// Not const: libfabric stores its own state in it.
fi_provider description{.version = kProviderVersion,
                        .fi_version = kNewestApiVersion,
                        .name = kName,
                        .getinfo = getinfo,
                        .fabric = fabric};

}  // namespace
}  // namespace weft

WEFT_EXPORT fi_provider* fi_prov_ini() { return &weft::description; }
