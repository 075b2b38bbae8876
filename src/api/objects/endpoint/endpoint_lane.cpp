#include "api/objects/endpoint/endpoint_lane.h"

#include "engine/endpoint/description.h"
#include "runtime/progress_thread.h"

namespace weft {

EndpointLane::EndpointLane(Domain& domain, WorkerMember* companion, const Endpoint::Options& options,
                           std::optional<size_t> depth, Heading heading)
    : WorkerMember(companion),
      domain_(domain),
      transmits_(depth.has_value()),
      tx_(domain.log(), depth.value_or(0)),
      own_queue_(domain.log()),
      engine_(std::in_place, options, domain.regions(), domain.log()),
      heading_(std::move(heading)) {
  own_queue_.attach(engine_->rx);
  record_.engine = &*engine_;
  inspection_entry_.emplace(ProgressThread::instance().inspection(), *this,
                            [this](Outline& outline) { describe_to(outline); });
  domain.add_endpoint(record_);
}

EndpointLane::~EndpointLane() {
  inspection_entry_.reset();
  // Not earlier: a region that closes must reach every engine that may still be using it.
  domain_.remove_endpoint(record_);
  leave();
}

void EndpointLane::use_address_table(const AddressTable& table) {
  record_.addresses = &table;
  engine_->directory.use_address_table(table);
}

void EndpointLane::open(Worker& worker, Port& port, const Address& name,
                        std::optional<resume::Options> resume) {
  engine_->peers().tx_sinks = &tx_.sinks;
  if (resume && !resuming_port_) resuming_port_.emplace(port, std::move(*resume));
  engine_->peers().open(resuming_port_ ? *resuming_port_ : port, name);
  if (engine_->sessions().local().lane == 0)
    collectives_.emplace(worker, engine_->peers(), engine_->initiator);
  open(worker);
}

void EndpointLane::open(Worker& worker, udp::DatagramSocket& socket) {
  plain_datagrams_.emplace(*engine_, *record_.addresses, socket);
  open(worker);
}

void EndpointLane::open(Worker& worker) {
  // The kernel is all the progress that plain datagrams need, and fi_udp(7) lets only a call fill a buffer.
  if (domain_.info().domain_attr->data_progress == FI_PROGRESS_AUTO && !plain_datagrams_)
    auto_progress_.emplace(worker);
  opened_ = true;
}

void EndpointLane::close() noexcept {
  auto_progress_.reset();
  opened_ = false;
  if (collectives_) collectives_->abandon();
  plain_datagrams_.reset();
  engine_.reset();
  resuming_port_.reset();
  record_.engine = nullptr;
  collectives_.reset();
}

void EndpointLane::on_process_exit() noexcept {
  if (collectives_) collectives_->abandon();
  // With no goodbye, since the program did not close it.
  if (opened_) engine_->sessions().close_sessions(false);
}

void EndpointLane::describe_to(Outline& outline) {
  if (!engine_) return;
  heading_(*this, outline);
  describe(*engine_, tx(), outline);
  outline.end();
}

}  // namespace weft
