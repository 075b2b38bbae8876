// What one member does in a collective operation, worked out ahead and without touching any data.
#pragma once

#include <rdma/fi_domain.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace weft::collective {

// The input is only read. No two of them overlap.
enum class Store : uint8_t { kInput, kOutput, kScratch };

struct Extent {
  Store store = Store::kScratch;
  size_t offset = 0;
  size_t size = 0;
};

// Actions start in order. Messages between two members match in the order in which they start, and are
// unfinished until the next kWait.
struct Action {
  enum class Kind : uint8_t { kSend, kReceive, kWait, kCopy, kReduce };

  Kind kind;
  uint32_t peer = 0;
  Extent to;
  Extent from;
};

struct Schedule {
  // No message is unfinished after the last.
  std::vector<Action> actions;
  size_t scratch_size = 0;
};

// One member's view of an operation. All members agree on everything but the rank.
struct Shape {
  fi_collective_op operation = FI_BARRIER;
  uint32_t members = 1;
  uint32_t rank = 0;
  uint32_t root = 0;
  // Elements in the array of a broadcast or a reduction, or in each member's part of a gather, scatter or
  // all-to-all.
  size_t count = 0;
  size_t element_size = 1;

  // The bytes that this member reads and writes.
  [[nodiscard]] size_t input_size() const;
  [[nodiscard]] size_t output_size() const;
};

// Replaces what `schedule` held, reusing its memory.
void plan(const Shape& shape, Schedule& schedule);

}  // namespace weft::collective
