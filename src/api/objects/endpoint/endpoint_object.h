#pragma once

#include <deque>

#include "api/objects/av/address_vector.h"
#include "api/objects/endpoint/endpoint_lane.h"
#include "api/objects/endpoint/naming.h"
#include "api/objects/endpoint/shared_contexts.h"
#include "api/objects/events/event_queue.h"
#include "runtime/lane_switch.h"

namespace weft {

// What fi_setopt has chosen for an endpoint.
struct ChosenOptions {
  // From FI_OPT_MAX_MSG_SIZE on. With these a program promises to stay below a size, which saves nothing
  // here.
  std::array<std::optional<size_t>, FI_OPT_INJECT_ATOMIC_SIZE - FI_OPT_MAX_MSG_SIZE + 1> sizes;
  // What the receive contexts of a scalable endpoint start with.
  std::optional<size_t> multi_receive_minimum;
};

// An ordinary or a scalable endpoint: its address, what it is bound to, and its lanes. It shares the lock of
// lane 0.
class EndpointObject final : public EndpointHandle, private ConnectionObserver {
 public:
  EndpointObject(Domain& domain, InfoPtr info, size_t fid_class, void* context);
  ~EndpointObject() override;

  [[nodiscard]] const fi_info& info() const { return *info_; }
  [[nodiscard]] fi_ep_type type() const { return info_->ep_attr->type; }
  [[nodiscard]] bool connected() const { return type() == FI_EP_MSG; }

  // No lock may be held for these.
  int bind(struct fid* other, uint64_t flags) override;
  // A scalable endpoint starts taking traffic on every lane.
  void enable() override;
  // Puts all lanes on one worker, for a feature that they share.
  void join_lanes();
  // Throws unless the endpoint is scalable, and has a context with that index on that side.
  EndpointLane& lane_for(int index, size_t context_class);

  // These need the lock.
  //
  // For lane 0 alone.
  void enable_first_lane(Worker& worker);
  Connection& connection() { return endpoint->connection(); }
  ChosenOptions& chosen_options() { return chosen_options_; }
  Naming& naming() { return naming_; }
  [[nodiscard]] const AddressVector* address_vector() const { return address_vector_.get(); }
  [[nodiscard]] EventQueue* event_queue() const {
    return event_queue_ ? event_queue_.get() : domain().event_queue();
  }
  [[nodiscard]] uint64_t caps() const { return caps_; }
  [[nodiscard]] bool opened() const { return lanes_.front().opened(); }
  // Each throws unless the endpoint is enabled, and is of a kind that has them.
  PlainDatagrams& plain_datagrams();
  collective::Runner& collectives();
  // The connection request that the endpoint was opened for, until fi_accept.
  std::optional<AdoptedRequest>& request() { return request_; }

 private:
  [[nodiscard]] bool scalable() const { return fid.fclass == FI_CLASS_SEP; }
  void make_lanes();
  void write_heading(Lane index, const EndpointLane& lane, Outline& outline) const;
  // Takes the local address from `fi_info::handle`. Returns that handle if it is a connection request.
  const struct fid* take_address_of_handle();
  void bind_address_vector(AddressVector& vector);
  void bind_shared_receive(SharedReceiveContext& shared);
  void require_queues();
  // With that lane's lock.
  void open_lane(Lane index, Worker& worker);
  void complete_receive_bindings(RxContext& rx) const;

  MatchQueue* own_receive_queue() override { return endpoint->rx.queue; }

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
  ChosenOptions chosen_options_;
  size_t tx_count_ = 1;
  size_t rx_count_ = 1;
  std::deque<EndpointLane> lanes_;
  // Only with several lanes, once the first is open.
  std::optional<LaneSwitch> lane_switch_;
  std::optional<AdoptedRequest> request_;
  // Memory for the event that reports a failed or closed connection, so that posting it cannot fail.
  std::optional<EventQueue::Room> last_event_;
};

// Null for a shared receive context.
inline EndpointObject* owner_of(const EndpointHandle& handle) {
  return static_cast<EndpointObject*>(handle.owner());
}

}  // namespace weft
