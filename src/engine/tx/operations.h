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

// `data` travels if the op_context have FI_REMOTE_CQ_DATA.
struct Send {
  fi_addr_t destination;
  OpContext op_context;
  Space space;
  uint64_t tag;
  uint64_t data;
};

struct RemoteAccess {
  enum class Direction { kRead, kWrite };

  fi_addr_t destination;
  OpContext op_context;
  Direction direction;
  uint64_t data;
  Buffer local;
  Segments remote;
};

// Segment sizes are in bytes. `compare` and `result` are empty where the form has none.
struct AtomicUpdate {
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
