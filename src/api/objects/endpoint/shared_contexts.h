// Contexts that several endpoints share.
#pragma once

#include "api/objects/endpoint/bindings.h"

namespace weft {

class SharedReceiveContext final : public EndpointHandle {
 public:
  SharedReceiveContext(Domain& domain, const fi_rx_attr& attr, void* context);
  ~SharedReceiveContext() override;

  MatchQueue& queue() { return *queue_; }
  int bind(struct fid* other, uint64_t flags) override;

 private:
  void enable() override {}
  MatchQueue* own_receive_queue() override { return &*queue_; }

  std::optional<MatchQueue> queue_;
  Bindings bindings_;
};

// An empty transmit queue costs nothing, so endpoints keep their own. This object can be bound, and no more.
class SharedTransmitContext final : public Object<SharedTransmitContext, fid_stx> {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_EP_CTRL;

  SharedTransmitContext(Domain& domain, void* context);

  [[nodiscard]] Domain& domain() const { return *domain_; }

 private:
  Use<Domain> domain_;
};

}  // namespace weft
