#pragma once

#include <deque>

#include "api/objects/av/address_vector.h"
#include "api/objects/endpoint/naming.h"
#include "api/objects/endpoint/shared_contexts.h"
#include "api/objects/events/event_queue.h"
#include "engine/collective/runner.h"
#include "runtime/inspection.h"
#include "runtime/plain_datagrams.h"

namespace weft {

// What a scalable endpoint lends to one of its contexts. Exactly one of `tx` and `rx` is set.
struct ContextSlot {
  TxContext* tx;
  RxContext* rx;
  // True for as long as the context is open.
  bool& taken;
};

// An ordinary or a scalable endpoint: the engine's endpoint, its address, and the state of its contexts.
class EndpointObject final : public EndpointHandle, private ConnectionObserver {
 public:
  EndpointObject(Domain& domain, InfoPtr info, size_t fid_class, void* context);
  ~EndpointObject() override;

  int bind(struct fid* other, uint64_t flags) override;

  [[nodiscard]] const fi_info& info() const { return *info_; }
  [[nodiscard]] fi_ep_type type() const { return info_->ep_attr->type; }
  [[nodiscard]] bool connected() const { return type() == FI_EP_MSG; }

  // These need the lock.
  Endpoint& engine() { return *engine_; }
  Naming& naming() { return naming_; }
  [[nodiscard]] const AddressVector* address_vector() const { return address_vector_.get(); }
  [[nodiscard]] EventQueue* event_queue() const {
    return event_queue_ ? event_queue_.get() : domain().event_queue();
  }
  [[nodiscard]] uint64_t caps() const { return caps_; }
  // Throws unless the endpoint is enabled, and is for plain datagrams.
  PlainDatagrams& plain_datagrams();
  // Starts taking traffic, if it has not yet.
  void open(Worker& worker);

  void enable(Worker& worker) override;
  // Throws unless the endpoint is enabled, and can have groups.
  collective::Runner& collectives();
  [[nodiscard]] bool opened() const { return opened_; }
  // The connection request that the endpoint was opened for, until fi_accept.
  std::optional<Caller>& request() { return request_; }

  // Both throw unless the endpoint is scalable, and has such a context.
  ContextSlot transmit_slot(int index);
  ContextSlot receive_slot(int index);

 private:
  template <class State>
  struct Context {
    template <class... Args>
    explicit Context(Args&&... args) : state(std::forward<Args>(args)...) {}

    State state;
    bool taken = false;
  };

  // Under FI_PROGRESS_AUTO: a task that always needs progress, so the progress thread never stops serving the
  // worker.
  struct AutoProgress final : Task {
    explicit AutoProgress(Poller& poller) : Task(poller) { set_needs_progress(true); }
    void on_failure(const Failure& /*failure*/) noexcept override {}
  };

  [[nodiscard]] bool scalable() const { return fid.fclass == FI_CLASS_SEP; }

  // Takes the local address from `fi_info::handle`. Returns that handle if it is a connection request.
  const struct fid* take_address_of_handle();
  void bind_shared_receive(SharedReceiveContext& shared);
  void require_queues() const;
  void describe_to(Outline& outline);

  MatchQueue* own_receive_queue() override { return engine_->inbox(0)->queue; }
  void on_process_exit() noexcept override;

  void on_connected(Bytes user_data) override;
  void on_not_connected(const Failure& cause, std::optional<Bytes> user_data) noexcept override;
  void on_disconnected() noexcept override;

  InfoPtr info_;
  Use<AddressVector> address_vector_;
  Use<EventQueue> event_queue_;
  Use<EndpointHandle> shared_receive_;
  Use<SharedTransmitContext> shared_transmit_;
  Bindings bindings_;
  Naming naming_;
  std::deque<Context<TxContext>> tx_contexts_;
  std::deque<Context<MatchQueue>> receive_queues_;
  std::optional<collective::Runner> collectives_;
  std::optional<Endpoint> engine_;
  std::optional<PlainDatagrams> plain_datagrams_;
  std::optional<AutoProgress> auto_progress_;
  std::optional<Caller> request_;
  // Memory for the event that reports a failed or closed connection, so that posting it cannot fail.
  std::optional<EventQueue::Room> last_event_;
  bool opened_ = false;
  EndpointRecord record_{*this};
  std::optional<Inspection::Entry> inspection_entry_;
};

// Null for a shared receive context.
inline EndpointObject* owner_of(const EndpointHandle& handle) {
  return static_cast<EndpointObject*>(handle.owner());
}

}  // namespace weft
