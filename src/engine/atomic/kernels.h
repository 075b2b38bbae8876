// One plain loop for each operation and datatype. arithmetic.h makes them atomic.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::arithmetic {

// Which family of calls an operation came through: fi_atomic, fi_fetch_atomic or fi_compare_atomic.
enum class Form : uint8_t { kPlain, kFetch, kCompare };

// These three accept any numbers, so they can vet what came off the wire. An unknown type has size 0.
size_t element_size(uint32_t datatype);
bool supported(Form form, uint32_t op, uint32_t datatype);
bool reducible(uint32_t op, uint32_t datatype);

// Replaces each of `values` with the operation's result. The arrays may have any alignment but must not
// overlap `values`; one that the operation does not use is not read.
using Kernel = void (*)(std::byte* values, const std::byte* operand, const std::byte* compare, size_t count);

// Null if either number is unknown or the operation means nothing for the type.
Kernel find_kernel(uint32_t op, uint32_t datatype);

inline constexpr size_t kLargestElement = 2 * sizeof(long double);

}  // namespace weft::arithmetic
