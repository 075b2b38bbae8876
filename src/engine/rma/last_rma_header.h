#pragma once

#include "engine/wire/frames.h"

namespace weft {

// The latest write or atomic of one segment that came over a link, which is what a wire::Repeat repeats.
class LastRmaHeader {
 public:
  // Returns whether `header` is a repeat. If so, the precedent now has its address and data.
  [[gnu::always_inline]] bool take_repeat(Bytes header) {
    if (header.size() != sizeof(wire::Repeat) || static_cast<wire::Kind>(header[0]) != wire::Kind::kRepeat)
      return false;
    const auto repeat = load<wire::Repeat>(header.data());
    request.data = repeat.base.id;
    segment.address = repeat.address;
    return true;
  }

  // Returns whether `header` is such a request or repeats one. If so, it is now the precedent.
  [[gnu::always_inline]] bool take(Bytes header) {
    return take_repeat(header) || adopt<wire::Write>(header, wire::Kind::kWrite) ||
           adopt<wire::Atomic>(header, wire::Kind::kAtomic);
  }

  // Calls `serve` with the header that it stands for. Throws if there has been none.
  template <class Serve>
  void spell_out(Serve serve) const {
    if (request.base.kind == wire::Kind::kWrite)
      return serve(bytes_of(wire::WithSegment<wire::Write>{{request.base, request.data}, segment}));
    if (request.base.kind != wire::Kind::kAtomic) fail(FI_EPROTO, "it repeated a request that it never made");
    serve(bytes_of(wire::WithSegment<wire::Atomic>{request, segment}));
  }

  // A write fills only the fields that it has.
  wire::Atomic request{};
  wire::Segment segment{};

 private:
  template <class Request>
  [[gnu::always_inline]] bool adopt(Bytes header, wire::Kind kind) {
    if (header.size() != sizeof(wire::WithSegment<Request>)) return false;
    const auto base = load<wire::BaseHeader>(header.data());
    if (base.kind != kind) return false;
    // The base is read once, since a peer in shared memory could change it.
    request.base = base;
    copy_words(reinterpret_cast<std::byte*>(&request) + sizeof base, header.data() + sizeof base,
               sizeof(Request) - sizeof base);
    copy_words(&segment, header.data() + sizeof(Request), sizeof segment);
    return true;
  }
};

}  // namespace weft
