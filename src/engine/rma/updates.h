#pragma once

#include "engine/rma/admission.h"
#include "engine/rma/last_rma_header.h"

namespace weft {

// Serves the frames that change our memory: writes, atomics, and the repeats that stand for either.
class Updates {
 public:
  static bool takes(wire::Kind kind) {
    return kind == wire::Kind::kRepeat || kind == wire::Kind::kWrite || kind == wire::Kind::kAtomic;
  }

  explicit Updates(RegionGate& gate) : gate_(gate) {}

  void serve(Inbound& from, Bytes header, Bytes payload);
  // The quick form. It serves writes and plain atomics of one segment for as long as nothing counts them, and
  // returns the first frame that it leaves. `from.rx` is not null.
  const Frame* serve_run(Inbound& from, const Frame* next, const Frame* end) noexcept;

 private:
  LastRmaHeader last_;
  RegionGate& gate_;
};

}  // namespace weft
