#pragma once

#include <rdma/fi_endpoint.h>

#include "api/objects/domain/domain.h"
#include "engine/endpoint/endpoint.h"

namespace weft {

// The flags that mean something to an operation. Programs pass others, such as FI_SEND, to no effect.
inline constexpr uint64_t kOperationFlags =
    FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE |
    FI_MATCH_COMPLETE | FI_COMMIT_COMPLETE | FI_MULTI_RECV | FI_FENCE | FI_MORE | FI_TRIGGER | FI_MULTICAST;

inline constexpr uint64_t kDirectedCaps = FI_DIRECTED_RECV | FI_TAGGED_DIRECTED_RECV;

// Whatever a program holds as a `fid_ep`: an endpoint, one context of a scalable endpoint, a shared
// receive context or an alias. They differ in how they are set up; data moves through all alike.
class EndpointHandle : public Object<EndpointHandle, fid_ep>, public WorkerMember {
 public:
  static constexpr fi_log_subsys kSubsystem = FI_LOG_EP_CTRL;

  virtual ~EndpointHandle() = default;

  [[nodiscard]] Domain& domain() const { return *domain_; }
  // The endpoint that this handle is, or belongs to. Null for a shared receive context.
  [[nodiscard]] EndpointHandle* owner() const { return owner_; }
  // The handle that this one is an alias of, or else itself. Work that waits for a trigger belongs to it.
  virtual EndpointHandle& unaliased() { return *this; }

  // These need the lock, and throw if the handle has no such side or is not enabled.
  [[gnu::always_inline]] TxContext& tx() const {
    if (tx_ == nullptr) [[unlikely]]
      fail_unusable("transmit");
    return *tx_;
  }
  [[gnu::always_inline]] MatchQueue& receive_queue() const {
    if (receive_queue_ == nullptr) [[unlikely]]
      fail_unusable("receive");
    return *receive_queue_;
  }
  [[nodiscard]] Selector selector(Space space, fi_addr_t source, uint64_t tag, uint64_t ignore) const {
    if (!is_directed(space, source)) return {kAnyPeer, tag, ignore};
    return {source_resolver().source_id(source), tag, ignore};
  }

  // Those of a receive's `flags` that apply in `space`.
  [[nodiscard]] uint64_t applicable_flags(Space space, uint64_t flags) const {
    const bool takes_many = space != Space::kTagged || (caps_ & FI_TAGGED_MULTI_RECV) != 0;
    return takes_many ? flags : flags & ~FI_MULTI_RECV;
  }

  // The quick paths, which need the lock too. If one returns false it has done nothing.
  template <Way kWay = Way::kAnyLink>
  [[nodiscard, gnu::always_inline]] bool try_send(const Send& send, Bytes payload) const {
    return tx_ != nullptr && endpoint->initiator.try_send<kWay>(*tx_, send, payload);
  }
  template <Way kWay = Way::kAnyLink, class Update>
  [[nodiscard, gnu::always_inline]] bool try_update(fi_addr_t peer, const OpContext& op_context,
                                                    const Update& update, Bytes payload) const {
    return tx_ != nullptr && endpoint->initiator.try_update<kWay>(*tx_, peer, op_context, update, payload);
  }
  [[nodiscard, gnu::always_inline]] bool try_receive(Space space, fi_addr_t source, uint64_t tag,
                                                     uint64_t ignore, const Buffer& buffer,
                                                     const OpContext& op_context) const noexcept {
    PeerId sender = kAnyPeer;
    if (is_directed(space, source) &&
        (endpoint == nullptr || (sender = endpoint->directory.routed_source(source)) == kAnyPeer))
      return false;
    return receive_queue_ != nullptr &&
           receive_queue_->try_post(space, {sender, tag, ignore}, buffer, op_context);
  }

  virtual int bind(struct fid* other, uint64_t flags) = 0;
  int control(int command, void* argument);
  ssize_t cancel(void* context);
  ssize_t receives_left();
  ssize_t transmits_left();
  // Needs the lock. The queue is the one that options apply to, enabled or not, and may be null.
  virtual MatchQueue* own_receive_queue() = 0;
  // No lock may be held.
  virtual void enable() = 0;

  // Null for a shared receive context.
  Endpoint* endpoint = nullptr;
  // For calls that take no flags.
  uint64_t transmit_flags = 0;
  uint64_t receive_flags = 0;

 protected:
  // Shares `companion`'s worker, or gets a new one if that is null. Whoever opens it sets its ops tables.
  EndpointHandle(Domain& domain, size_t fid_class, void* context, WorkerMember* companion);

  // Opens the data path, for the aliases too. Either side may be null.
  void publish(TxContext* tx, MatchQueue* receive_queue);
  // The same, but a side stays shut until it has a queue or a counter, since its operations would end
  // unheard.
  void publish_reporting_sides(TxContext* tx, RxContext* rx);
  static bool has_sinks(const TxContext& tx) { return !tx.sinks.bound().empty(); }
  static bool has_sinks(const RxContext& rx) {
    return !rx.sinks.bound().empty() || !rx.queue->sinks.bound().empty();
  }

  EndpointHandle* owner_ = nullptr;
  uint64_t caps_ = 0;

 private:
  class Alias;

  [[nodiscard]] bool is_directed(Space space, fi_addr_t source) const {
    const uint64_t directing = space == Space::kTagged ? kDirectedCaps : FI_DIRECTED_RECV;
    return source != FI_ADDR_UNSPEC && (caps_ & directing) != 0;
  }
  [[noreturn]] static void fail_unusable(const char* side);
  [[nodiscard]] SourceResolver& source_resolver() const;
  uint64_t& flags_for(uint64_t sides);

  TxContext* tx_ = nullptr;
  MatchQueue* receive_queue_ = nullptr;
  Use<Domain> domain_;
  std::vector<EndpointHandle*> aliases_;
};

}  // namespace weft
