#pragma once

#include <cstdint>
#include <span>
#include <string>

// The API's constants as text.
namespace weft {

struct NamedValue {
  uint64_t value;
  const char* name;
};

using NameTable = std::span<const NamedValue>;

bool is_named(NameTable table, uint64_t value);

// "Unknown (N)" for a value that is not in the table.
std::string name_of(NameTable table, uint64_t value);

// "FI_MSG, FI_RMA", then in hexadecimal any bits that have no name.
std::string flag_names(NameTable table, uint64_t flags);

// "1.18"
std::string version_text(uint32_t version);

namespace names {

// Flags.
extern const NameTable kCaps;
extern const NameTable kOperationFlags;
extern const NameTable kCompletionFlags;
extern const NameTable kModes;
extern const NameTable kOrders;
extern const NameTable kCompletionOrders;
extern const NameTable kMrModes;
extern const NameTable kAvFlags;

// Enumerations.
extern const NameTable kAddressFormats;
extern const NameTable kEndpointTypes;
extern const NameTable kProtocols;
extern const NameTable kThreadingModels;
extern const NameTable kProgressModels;
extern const NameTable kResourceManagement;
extern const NameTable kAvTypes;
extern const NameTable kDatatypes;
extern const NameTable kAtomicOperations;
extern const NameTable kCollectives;
extern const NameTable kDeferredOperations;
extern const NameTable kEvents;
extern const NameTable kClasses;
extern const NameTable kMemoryKinds;
extern const NameTable kCqFormats;
extern const NameTable kWaitObjects;
extern const NameTable kWaitConditions;
extern const NameTable kCounterEvents;
extern const NameTable kBusTypes;
extern const NameTable kLinkStates;
extern const NameTable kLogLevels;
extern const NameTable kLogSubsystems;

}  // namespace names
}  // namespace weft
