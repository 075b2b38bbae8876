// Reading addresses in the formats in which programs pass them.
#pragma once

#include "base/net/address.h"

namespace weft {

// For addresses that come without a length.
inline constexpr size_t kLongestAddress = 512;

// kAnyFamily for a format that has both.
int family_of(uint32_t address_format);
// The distance to the next address in an array.
size_t encoded_size_at(uint32_t address_format, const void* address);
// Throws unless it is an address that can be dialed.
Address decode_peer(uint32_t address_format, const void* address);

}  // namespace weft
