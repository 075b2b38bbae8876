#pragma once

#include "base/os/descriptor.h"

namespace weft {

// A descriptor that is readable from ring() until clear().
class Doorbell {
 public:
  Doorbell();

  void ring() const noexcept;
  void clear() const noexcept;
  [[nodiscard]] int descriptor() const { return fd_.get(); }

 private:
  Descriptor fd_;
};

}  // namespace weft
