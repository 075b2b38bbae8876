#pragma once

#include "base/bytes.h"
#include "transport/verbs/rdma_core/library.h"

namespace weft::verbs {

// A protection domain on one RDMA device, with the device's limits.
class Device {
 public:
  explicit Device(ibv_device* device);

  // Pins `bytes` until the result is destroyed, which must happen before this device is.
  [[nodiscard]] Owned<ibv_mr> register_memory(Bytes bytes, int access) const;
  // The most that one work request may carry through `port`.
  [[nodiscard]] uint32_t largest_message(uint8_t port) const;

  [[nodiscard]] ibv_context* context() const { return domain_->context; }
  [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }
  [[nodiscard]] const ibv_device_attr& limits() const { return limits_; }

 private:
  Owned<ibv_pd> domain_;
  ibv_device_attr limits_{};
};

}  // namespace weft::verbs
