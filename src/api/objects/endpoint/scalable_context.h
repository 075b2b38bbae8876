#pragma once

#include "api/objects/endpoint/bindings.h"
#include "api/objects/endpoint/endpoint_object.h"

namespace weft {

// One context of a scalable endpoint. Its lane holds the state behind it, and has the lock.
class ScalableContext final : public EndpointHandle {
 public:
  // A transmit and a receive context.
  ScalableContext(EndpointObject& owner, EndpointLane& lane, const fi_tx_attr& attr, void* context);
  ScalableContext(EndpointObject& owner, EndpointLane& lane, const fi_rx_attr& attr, void* context);
  ~ScalableContext() override;

  int bind(struct fid* other, uint64_t flags) override;

 private:
  ScalableContext(EndpointObject& owner, EndpointLane& lane, size_t fid_class, void* context);

  void enable() override;
  // Needs the lock.
  void publish_if_enabled();
  MatchQueue* own_receive_queue() override { return receives() ? endpoint->rx.queue : nullptr; }
  [[nodiscard]] bool receives() const { return fid.fclass == FI_CLASS_RX_CTX; }
  bool& taken() { return receives() ? lane_.rx_taken : lane_.tx_taken; }

  Use<EndpointObject> scalable_;
  EndpointLane& lane_;
  Bindings bindings_;
  bool enabled_ = false;
};

}  // namespace weft
