#pragma once

#include "engine/wire/codec.h"

namespace weft {

// A session's latest write or atomic of one segment, which is what a wire::Repeat repeats.
class LastRmaHeader {
 public:
  // Returns whether `header` is a repeat. If so, this now has its address and data.
  [[gnu::always_inline]] bool take_repeat(Bytes header) {
    return wire::try_decode_repeat(header, request.data, segment.address);
  }

  // Returns whether `header` is such a request or repeats one. If so, this now stands for it.
  [[gnu::always_inline]] bool take(Bytes header) {
    return take_repeat(header) ||
           wire::try_decode_update<wire::Write, wire::Kind::kWrite>(header, request, segment) ||
           wire::try_decode_update<wire::Atomic, wire::Kind::kAtomic>(header, request, segment);
  }

  // Calls `serve` with the full header that this stands for. Throws if there has been none.
  template <class Serve>
  void spell_out(Serve serve) const {
    if (request.base.kind == wire::Kind::kWrite)
      return serve(wire::encode(wire::write(request.base.flags, request.data, segment)));
    if (request.base.kind != wire::Kind::kAtomic) fail(FI_EPROTO, "it repeated a request that it never made");
    serve(wire::encode(wire::atomic(request.base.flags, request.data, request.what, segment)));
  }

  // A write fills only the fields that it has.
  wire::Atomic request{};
  wire::Segment segment{};
};

}  // namespace weft
