#pragma once

#include "api/objects/endpoint/bindings.h"
#include "api/objects/endpoint/endpoint_object.h"

namespace weft {

// One context of a scalable endpoint, which owns the state behind it.
class ScalableContext final : public EndpointHandle {
 public:
  ScalableContext(EndpointObject& owner, const ContextSlot& slot, uint64_t default_flags, void* context);
  ~ScalableContext() override;

  int bind(struct fid* other, uint64_t flags) override;

 private:
  void enable(Worker& worker) override;
  MatchQueue* own_receive_queue() override {
    return receive_side_ != nullptr ? receive_side_->queue : nullptr;
  }

  Use<EndpointObject> scalable_;
  TxContext* transmit_side_;
  RxContext* receive_side_;
  bool& taken_;
  Bindings bindings_;
};

}  // namespace weft
