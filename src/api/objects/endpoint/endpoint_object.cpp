#include "api/objects/endpoint/endpoint_object.h"

#include "api/objects/endpoint/passive_endpoint.h"
#include "api/text/names.h"
#include "base/os/random.h"
#include "engine/endpoint/description.h"
#include "runtime/progress_thread.h"

namespace weft {
namespace {

// The time in microseconds, followed by random bits.
uint64_t new_incarnation() {
  constexpr int kRandomBits = 12;
  const auto now = std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  return static_cast<uint64_t>(now) << kRandomBits | random_word() >> (64 - kRandomBits) | 1;
}

// Fills in what the program left to the domain, and refuses what no endpoint here can be.
InfoPtr completed(const Domain& domain, InfoPtr info) {
  const Provider& provider = domain.fabric().provider();
  fi_ep_type& type = info->ep_attr->type;
  if (type == FI_EP_UNSPEC) type = domain.info().ep_attr->type;
  if (!can_open(provider, type)) {
    fail(FI_EINVAL, "the {} provider has no endpoints of type {}", provider.name,
         name_of(names::kEndpointTypes, type));
  }
  if ((info->caps & FI_HMEM) != 0) fail(FI_EINVAL, "FI_HMEM is not offered");
  if (info->tx_attr->size > limits::kDepth)
    fail(FI_EINVAL, "a transmit queue holds at most {} operations", limits::kDepth);
  if (info->addr_format == FI_FORMAT_UNSPEC) info->addr_format = domain.address_format();
  if (info->src_addr == nullptr && info->addr_format == domain.address_format()) {
    const Address host = source_of(domain.info());
    if (host.is_ip()) set_source(*info, host.with_port(0));
  }
  return info;
}

size_t context_count(size_t asked) {
  if (asked == FI_SHARED_CONTEXT || asked == 0) return 1;
  if (asked > limits::kContexts)
    fail(FI_EINVAL, "an endpoint has at most {} contexts of each kind", limits::kContexts);
  return asked;
}

template <class Contexts>
auto& context_at(Contexts& contexts, int index) {
  if (index < 0 || static_cast<size_t>(index) >= contexts.size()) {
    fail(FI_EINVAL, "the endpoint has {} such contexts, so none with index {}", contexts.size(), index);
  }
  return contexts[index];
}

}  // namespace

EndpointObject::EndpointObject(Domain& domain, InfoPtr info, size_t fid_class, void* context)
    : EndpointHandle(domain, fid_class, context, domain.common_member()),
      info_(completed(domain, std::move(info))),
      naming_(domain.fabric().provider(), *info_, domain.info()) {
  if (scalable() && (connected() || naming_.plain()))
    fail(FI_ENOSYS, "only reliable connectionless endpoints are scalable");
  caps_ = info_->caps;
  transmit_flags = info_->tx_attr->op_flags & kOperationFlags;
  receive_flags = info_->rx_attr->op_flags & kOperationFlags;

  const size_t tx_count = scalable() ? context_count(info_->ep_attr->tx_ctx_cnt) : 1;
  const size_t rx_count = scalable() ? context_count(info_->ep_attr->rx_ctx_cnt) : 1;
  const size_t depth = info_->tx_attr->size != 0 ? info_->tx_attr->size : limits::kDefaultTransmitDepth;
  while (tx_contexts_.size() < tx_count) tx_contexts_.emplace_back(log(), depth);
  engine_.emplace(
      Endpoint::Options{.incarnation = new_incarnation(),
                        .inboxes = rx_count,
                        .budget = naming_.plain() ? PlainDatagrams::kBudget : settings().unexpected_budget,
                        .grace = connected() ? Clock::duration() : settings().connect_grace,
                        .connection = connected() ? this : nullptr},
      domain.regions(), log());
  for (size_t index = 0; index < rx_count; ++index) {
    RxContext& rx = *engine_->inbox(index);
    receive_queues_.emplace_back(log()).state.attach(rx);
    rx.remote_data_takes_receive = ((info_->mode | info_->rx_attr->mode) & FI_RX_CQ_DATA) != 0;
  }
  endpoint = record_.engine = &*engine_;
  owner_ = this;
  // A connected endpoint takes receives at any time.
  if (connected()) publish(nullptr, own_receive_queue());
  if (connected()) last_event_.emplace();
  const struct fid* const request = take_address_of_handle();
  inspection_entry_.emplace(ProgressThread::instance().inspection(), *this,
                            [this](Outline& outline) { describe_to(outline); });
  domain.add_endpoint(record_);
  // Last, so that the program can still accept or reject the request if anything above fails.
  if (request != nullptr) request_ = domain.fabric().connection_requests().take(request).caller;
}

EndpointObject::~EndpointObject() {
  inspection_entry_.reset();
  domain().pending_work().forget(static_cast<EndpointHandle*>(this));
  {
    const WorkerLock lock(*this);
    auto_progress_.reset();
    opened_ = false;
    if (collectives_) collectives_->abandon();
    plain_datagrams_.reset();
    engine_.reset();
    endpoint = record_.engine = nullptr;
    collectives_.reset();
    naming_.release();
  }
  // Not earlier: a region that closes must reach every engine that may still be using it.
  domain().remove_endpoint(record_);
  leave();
  if (EventQueue* queue = event_queue()) queue->forget(&fid);
}

void EndpointObject::on_process_exit() noexcept {
  if (collectives_) collectives_->abandon();
  if (opened_) engine_->flush_for_exit();
}

void EndpointObject::describe_to(Outline& outline) {
  const Address& name = naming_.known_name();
  outline.begin_item({{"address", name.empty() ? "none" : name.to_string()},
                      {"provider", log().provider()},
                      {"type", name_of(names::kEndpointTypes, info_->ep_attr->type)},
                      {"enabled", opened_}});
  describe(*engine_, outline);
  outline.begin_list("contexts");
  for (size_t index = 0; index < tx_contexts_.size(); ++index) {
    describe(tx_contexts_[index].state.sinks, "transmit", index, outline);
  }
  for (size_t index = 0; const RxContext* rx = engine_->inbox(index); ++index) {
    describe(rx->sinks, "receive", index, outline);
  }
  outline.end();
  outline.end();
}

const struct fid* EndpointObject::take_address_of_handle() {
  if (info_->handle == nullptr || !connected()) return nullptr;
  if (auto* passive = PassiveEndpoint::try_from(info_->handle)) {
    naming_.ask_for(passive->release_address());
    return nullptr;
  }
  naming_.borrow(domain().fabric().connection_requests().local_address(info_->handle));
  return info_->handle;
}

int EndpointObject::bind(struct fid* other, uint64_t flags) {
  if (!scalable() &&
      bindings_.bind(*this, other, flags, &tx_contexts_[0].state.sinks, &engine_->inbox(0)->sinks))
    return 0;
  if (auto* shared = dynamic_cast<SharedReceiveContext*>(EndpointHandle::try_from(other))) {
    bind_shared_receive(*shared);
    return 0;
  }
  const WorkerLock lock(*this);
  const auto keep = [&](auto& use, auto& object, const char* kind) {
    if (use) fail(FI_EINVAL, "the endpoint already has {}", kind);
    use = Use(object);
  };
  const auto same_domain = [&](const auto& object) {
    if (&object.domain() != &domain()) fail(FI_EDOMAIN, "the object belongs to another domain");
  };
  if (auto* vector = AddressVector::try_from(other)) {
    same_domain(*vector);
    keep(address_vector_, *vector, "an address vector");
    record_.addresses = &vector->table();
    if (!connected()) engine_->use_address_book(vector->table());
  } else if (auto* queue = EventQueue::try_from(other)) {
    keep(event_queue_, *queue, "an event queue");
  } else if (auto* shared = SharedTransmitContext::try_from(other)) {
    same_domain(*shared);
    keep(shared_transmit_, *shared, "a shared transmit context");
  } else {
    fail(FI_EINVAL, "that kind of object cannot be bound to this endpoint");
  }
  return 0;
}

void EndpointObject::bind_shared_receive(SharedReceiveContext& shared) {
  if (&shared.domain() != &domain()) fail(FI_EDOMAIN, "the shared receive context belongs to another domain");
  join(shared);
  const WorkerLock lock(*this);
  if (shared_receive_) fail(FI_EINVAL, "the endpoint already has a shared receive context");
  if (opened_) fail(FI_EOPBADSTATE, "a shared receive context must be bound before the endpoint is enabled");
  shared_receive_ = Use<EndpointHandle>(shared);
  for (size_t index = 0; index < receive_queues_.size(); ++index)
    shared.queue().attach(*engine_->inbox(index));
  if (connected()) publish(nullptr, own_receive_queue());
}

void EndpointObject::open(Worker& worker) {
  if (opened_) return;
  if (connected() && event_queue() == nullptr) fail(FI_ENOEQ, "a connected endpoint needs an event queue");
  if (!connected() && !address_vector_) fail(FI_ENOAV, "a connectionless endpoint needs an address vector");
  for (size_t index = 0; index < receive_queues_.size(); ++index) {
    RxContext& rx = *engine_->inbox(index);
    // Completions go to the shared context's sinks where the endpoint has none of its own.
    const CompletionSinks& shared = rx.queue->sinks;
    if (rx.sinks.queue == nullptr && shared.queue != nullptr) {
      rx.sinks.queue = shared.queue;
      rx.sinks.selective = shared.selective;
    }
    if (rx.sinks.counters[kMessages] == nullptr) rx.sinks.counters[kMessages] = shared.counters[kMessages];
    if (connected() || (caps_ & FI_SOURCE) == 0) continue;
    rx.sources = &address_vector_->table();
    rx.unknown_source_fails = (caps_ & FI_SOURCE_ERR) != 0;
  }
  if (naming_.plain()) {
    plain_datagrams_.emplace(*engine_, address_vector_->table(), naming_.socket(worker));
  } else if (!connected()) {
    engine_->open(&naming_.selector(worker), naming_.name(worker));
  }
  if (domain().info().domain_attr->data_progress == FI_PROGRESS_AUTO) auto_progress_.emplace(worker);
  if (!connected() && !naming_.plain()) collectives_.emplace(worker, *engine_);
  opened_ = true;
}

PlainDatagrams& EndpointObject::plain_datagrams() {
  if (!naming_.plain()) fail(FI_ENOSYS, "only the udp provider's datagram endpoints have multicast");
  if (!plain_datagrams_) fail(FI_EOPBADSTATE, "the endpoint is not enabled");
  return *plain_datagrams_;
}

// Only an endpoint with no sink at all is refused: a program may use just one side, or counters alone,
// and OpenSHMEM binds some of its sinks later.
void EndpointObject::require_queues() const {
  const auto has_sink = [](const CompletionSinks& side) {
    return side.queue != nullptr || std::any_of(side.counters.begin(), side.counters.end(),
                                                [](auto* counter) { return counter != nullptr; });
  };
  const RxContext& rx = *endpoint->inbox(0);
  if (!has_sink(tx_contexts_[0].state.sinks) && !has_sink(rx.sinks) && !has_sink(rx.queue->sinks)) {
    fail(FI_ENOCQ, "an endpoint needs a completion queue before it is enabled");
  }
}

void EndpointObject::enable(Worker& worker) {
  if (scalable()) return open(worker);
  if (connected() || address_vector_) require_queues();
  open(worker);
  publish(&tx_contexts_[0].state, own_receive_queue());
}

collective::Runner& EndpointObject::collectives() {
  if (connected() || naming_.plain())
    fail(FI_EOPNOTSUPP, "only a reliable connectionless endpoint has collective operations");
  if (!collectives_) fail(FI_EOPBADSTATE, "the endpoint is not enabled");
  return *collectives_;
}

ContextSlot EndpointObject::transmit_slot(int index) {
  if (!scalable()) fail(FI_ENOSYS, "only a scalable endpoint has separate contexts");
  auto& [tx, taken] = context_at(tx_contexts_, index);
  return {&tx, nullptr, taken};
}

ContextSlot EndpointObject::receive_slot(int index) {
  if (!scalable()) fail(FI_ENOSYS, "only a scalable endpoint has separate contexts");
  bool& taken = context_at(receive_queues_, index).taken;
  return {nullptr, engine_->inbox(index), taken};
}

void EndpointObject::on_connected(Bytes user_data) {
  event_queue()->post_connection_event(FI_CONNECTED, &fid, nullptr, user_data);
}

void EndpointObject::on_not_connected(const Failure& cause, std::optional<Bytes> user_data) noexcept {
  event_queue()->post_error({&fid, fid.context}, cause, user_data, std::move(*last_event_));
}

void EndpointObject::on_disconnected() noexcept {
  event_queue()->post_connection_event(FI_SHUTDOWN, &fid, nullptr, {}, std::move(*last_event_));
}

}  // namespace weft
