#pragma once

#include <rdma/fi_cm.h>

#include <deque>

#include "api/objects/av/address_vector.h"
#include "api/objects/endpoint/naming.h"
#include "api/objects/endpoint/shared_contexts.h"
#include "api/objects/events/event_queue.h"
#include "engine/collective/runner.h"
#include "runtime/inspection.h"
#include "runtime/plain_datagrams.h"

namespace weft {

// An ordinary or a scalable endpoint: the engine's endpoint, its address, and the state of its contexts.
class EndpointObject final : public EndpointHandle, private ConnectionObserver {
 public:
  EndpointObject(Domain& domain, InfoPtr info, size_t fid_class, void* context);
  ~EndpointObject() override;

  int bind(struct fid* other, uint64_t flags) override;

  [[nodiscard]] fi_ep_type type() const { return info_->ep_attr->type; }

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

  int open_transmit_context(int index, fi_tx_attr* attr, fid_ep** result, void* context);
  int open_receive_context(int index, fi_rx_attr* attr, fid_ep** result, void* context);

  // In connection_calls.cpp.
  int set_name(void* address, size_t size);
  int get_name(void* address, size_t* size);
  int get_peer(void* address, size_t* size);
  int connect(const void* address, const void* user_data, size_t size);
  int accept(const void* user_data, size_t size);
  int shut_down(uint64_t flags);

  // In membership.cpp. The second needs the lock, and throws if the endpoint cannot have groups.
  int join_group(const void* address, uint64_t flags, fid_mc** result, void* context);
  collective::Runner& collectives();

 private:
  template <class State>
  struct Context {
    template <class... Args>
    explicit Context(Args&&... args) : state(std::forward<Args>(args)...) {}

    State state;
    bool taken = false;
  };

  // Under FI_PROGRESS_AUTO: a debt that is never paid, so that the progress thread serves everything.
  struct AutoProgress final : Task {
    explicit AutoProgress(Poller& poller) : Task(poller) { set_needs_progress(true); }
    void on_failure(const Failure& /*failure*/) noexcept override {}
  };

  [[nodiscard]] bool scalable() const { return fid.fclass == FI_CLASS_SEP; }
  [[nodiscard]] bool connected() const { return info_->ep_attr->type == FI_EP_MSG; }
  // Returns the handle if it is that of a connection request.
  const struct fid* take_address_of_handle();
  void require_connected_kind() const;
  void bind_shared_receive(SharedReceiveContext& shared);
  void require_queues() const;
  void describe_to(Outline& outline);

  void enable(Worker& worker) override;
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
  // Until fi_accept.
  std::optional<Caller> request_;
  // For the one event that says that the connection failed or is over.
  std::optional<EventQueue::Room> last_event_;
  bool opened_ = false;
  std::optional<Inspection::Exhibit> exhibit_;
};

}  // namespace weft
