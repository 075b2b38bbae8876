#pragma once

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>

#include "base/failure.h"

namespace weft {

// Flags of the engine's own, in bits that no operation flag of the API uses.
//
// From an inject call: success writes no entry.
inline constexpr uint64_t kNoEntry = uint64_t{1} << 32;
// The endpoint's counters do not count it.
inline constexpr uint64_t kUncounted = uint64_t{1} << 33;
// Accepted even when the transmit queue is full, because nobody is there to try again.
inline constexpr uint64_t kUnbounded = uint64_t{1} << 34;
// Not even failure writes an entry.
inline constexpr uint64_t kNoErrorEntry = uint64_t{1} << 35;
// It has an observer, or its buffer is not host memory. A receive sets this itself, so that one test of its
// flags covers all that is unusual about it.
inline constexpr uint64_t kUnusual = uint64_t{1} << 36;
// The engine's own operation, which only its observer hears of.
inline constexpr uint64_t kInternal = kNoEntry | kUncounted | kUnbounded | kNoErrorEntry;

// Is told when an operation ends. It is called in the middle of the engine's work, so it must not post.
class Observer {
 public:
  // Just before a receive succeeds, if its message had remote CQ data.
  virtual void on_data(void* /*context*/, uint64_t /*data*/) noexcept {}
  virtual void on_success(void* context, size_t size) noexcept = 0;
  virtual void on_failure(void* context, const Failure& cause) noexcept = 0;

 protected:
  ~Observer() = default;
};

// How an operation was posted, and so how it is to end.
struct OpContext {
  bool operator==(const OpContext&) const = default;

  void* context = nullptr;
  uint64_t flags = 0;
  Observer* observer = nullptr;
};

}  // namespace weft
