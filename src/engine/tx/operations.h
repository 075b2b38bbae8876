// What a program asks of an endpoint's transmit side. Each is a value, so that it can wait for a trigger.
#pragma once

#include <rdma/fi_domain.h>

#include <boost/container/static_vector.hpp>

#include "engine/atomic/arithmetic.h"
#include "engine/completion/op_context.h"
#include "engine/memory/buffer.h"
#include "engine/wire/frames.h"

namespace weft {

using Segments = boost::container::static_vector<wire::Segment, limits::kPieces>;

// In each of these, `data` travels if the operation has FI_REMOTE_CQ_DATA.
[[gnu::always_inline]] inline uint8_t data_flag_of(const OpContext& op_context) {
  return (op_context.flags & FI_REMOTE_CQ_DATA) != 0 ? wire::kHasData : wire::kNoFlags;
}

inline void check_inject_size(size_t size) {
  if (size > limits::kInjectSize)
    fail(FI_EMSGSIZE, "{} bytes cannot be injected; the limit is {}", size, limits::kInjectSize);
}

struct Send {
  [[nodiscard]] uint32_t completion_flags() const {
    return FI_SEND | (space == Space::kTagged ? FI_TAGGED : FI_MSG);
  }

  fi_addr_t destination;
  OpContext op_context;
  Space space;
  uint64_t tag;
  uint64_t data;
};

struct RemoteAccess {
  enum class Direction { kRead, kWrite };

  [[nodiscard]] uint32_t completion_flags() const {
    return FI_RMA | (direction == Direction::kRead ? FI_READ : FI_WRITE);
  }

  fi_addr_t destination;
  OpContext op_context;
  Direction direction;
  uint64_t data;
  Buffer local;
  Segments remote;
};

// Segment sizes are in bytes. `compare` and `result` are empty where the form has none.
struct AtomicUpdate {
  [[nodiscard]] bool fetches() const { return form != arithmetic::Form::kPlain; }
  [[nodiscard]] size_t size() const { return op == FI_ATOMIC_READ ? result.size() : operand.size(); }
  [[nodiscard]] uint32_t completion_flags() const { return FI_ATOMIC | (fetches() ? FI_READ : FI_WRITE); }

  fi_addr_t destination;
  OpContext op_context;
  arithmetic::Form form;
  uint32_t op;
  uint32_t datatype;
  uint64_t data;
  Buffer operand;
  Buffer compare;
  Buffer result;
  Segments remote;
};

}  // namespace weft
