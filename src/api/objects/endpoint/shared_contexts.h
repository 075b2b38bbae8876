// Transmit and receive contexts that are objects of their own.
#pragma once

#include "api/objects/endpoint/bindings.h"

namespace weft {

// One context of a scalable endpoint, which owns the state behind it.
class ScalableContext final : public EndpointHandle {
 public:
  // Exactly one of `tx` and `rx` is set. `taken` is true for as long as the context is open.
  ScalableContext(EndpointObject& owner, TxContext* tx, RxContext* rx, uint64_t default_flags, bool& taken,
                  void* context);
  ~ScalableContext() override;

  int bind(struct fid* other, uint64_t flags) override;

 private:
  void enable(Worker& worker) override;
  MatchQueue* own_receive_queue() override {
    return receive_side_ != nullptr ? receive_side_->queue : nullptr;
  }

  Use<EndpointHandle> scalable_;
  TxContext* transmit_side_;
  RxContext* receive_side_;
  bool& taken_;
  Bindings bindings_;
};

class SharedReceiveContext final : public EndpointHandle {
 public:
  SharedReceiveContext(Domain& domain, const fi_rx_attr& attr, void* context);
  ~SharedReceiveContext() override;

  MatchQueue& queue() { return *queue_; }
  int bind(struct fid* other, uint64_t flags) override;

 private:
  void enable(Worker& /*worker*/) override {}
  MatchQueue* own_receive_queue() override { return &*queue_; }

  std::optional<MatchQueue> queue_;
  Bindings bindings_;
};

// Transmit queues cost nothing while they are empty, so there is nothing to share: this only has to exist.
class SharedTransmitContext final : public Object<SharedTransmitContext, fid_stx> {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_EP_CTRL;

  SharedTransmitContext(Domain& domain, void* context);

  [[nodiscard]] Domain& domain() const { return *domain_; }

 private:
  Use<Domain> domain_;
};

}  // namespace weft
