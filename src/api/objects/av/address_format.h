// Reading addresses in the formats in which programs pass them.
#pragma once

#include "api/provider_table.h"
#include "base/net/address.h"

namespace weft {

// For addresses that come without a length.
inline constexpr size_t kLongestAddress = 512;

// kAnyFamily for a format that has both.
int family_of(uint32_t address_format);
// The distance to the next address in an array.
size_t encoded_size_at(uint32_t address_format, const void* address);
// Whether an array in FI_ADDR_STR holds pointers to strings, as the manual asks. Programs as often pass the
// strings end to end.
bool holds_pointers(const void* array);

// Whether endpoints in this format have names (base/net/local_name.h).
bool has_local_names(const Provider& provider, uint32_t address_format);
// Looks at no more than `size` bytes, and throws unless they are an address that the provider can have.
Address decode_address(const Provider& provider, uint32_t address_format, const void* address, size_t size);
// The same without a size, for an address that is to be dialed.
Address decode_peer(const Provider& provider, uint32_t address_format, const void* address);

}  // namespace weft
