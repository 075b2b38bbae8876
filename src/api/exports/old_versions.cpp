// The symbol versions that binaries built against other releases of libfabric ask for. What we hand out
// always has the newest layout, of which they see the start; only what they hand in differs in length.

#include "api/exports/export.h"
#include "api/exports/fabric_calls.h"
#include "api/info.h"

#if __has_attribute(symver)
// Link-time optimisation loses track of a .symver directive, but not of this attribute.
#define EXPORT_AS(function, symbol) WEFT_EXPORT __attribute__((symver(symbol)))
#else
#define EXPORT_AS(function, symbol)          \
  __asm__(".symver " #function ", " symbol); \
  WEFT_EXPORT
#endif

#define EXPORT_INFO_CALLS(abi, node)                                                                   \
  EXPORT_AS(getinfo_##abi, "fi_getinfo@" node)                                                         \
  int getinfo_##abi(uint32_t version, const char* host, const char* service, uint64_t flags,           \
                    const fi_info* hints, fi_info** info) {                                            \
    return weft::getinfo_for(weft::abi, version, host, service, flags, hints, info);                   \
  }                                                                                                    \
  EXPORT_AS(dupinfo_##abi, "fi_dupinfo@" node)                                                         \
  fi_info* dupinfo_##abi(const fi_info* info) { return weft::duplicate_or_allocate(info, weft::abi); } \
  EXPORT_AS(freeinfo_##abi, "fi_freeinfo@" node)                                                       \
  void freeinfo_##abi(fi_info* info) { weft::InfoDeleter{}(info); }

EXPORT_INFO_CALLS(kAbi10, "FABRIC_1.0")
EXPORT_INFO_CALLS(kAbi11, "FABRIC_1.1")
EXPORT_INFO_CALLS(kAbi12, "FABRIC_1.2")
EXPORT_INFO_CALLS(kAbi13, "FABRIC_1.3")
EXPORT_INFO_CALLS(kAbi17, "FABRIC_1.7")
EXPORT_INFO_CALLS(kAbi18, "FABRIC_1.8")
EXPORT_INFO_CALLS(kAbi110, "FABRIC_1.10")

EXPORT_AS(fabric_kAbi10, "fi_fabric@FABRIC_1.0")
int fabric_kAbi10(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  return weft::fabric_for(weft::kAbi10, attr, fabric, context);
}
