#include "api/objects/endpoint/endpoint_lane.h"

#include "base/config/job_identity.h"
#include "base/config/settings.h"
#include "engine/endpoint/description.h"
#include "runtime/progress_thread.h"

namespace weft {
namespace {

using Contacts = Inspection::Contacts;

constexpr std::string_view kOpenedEvent = "opened";
constexpr std::string_view kClosedEvent = "closed";

}  // namespace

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
                            std::bind_front(&EndpointLane::describe_to, this));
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

void EndpointLane::open(Worker& worker, Port& port, const Contact& contact,
                        std::optional<resume::Options> resume) {
  engine_->peers().tx_sinks = &tx_.sinks;
  contact_ = contact;
  if (resume && answers_other_hosts()) {
    resume->answer = [this](bool with_contacts) {
      return inspection_entry_->snapshot(with_contacts ? Contacts::kAll : Contacts::kOwn);
    };
  }
  if (resume && !resuming_port_) resuming_port_.emplace(port, std::move(*resume));
  engine_->peers().open(resuming_port_ ? *resuming_port_ : port, contact.address);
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
  report(kOpenedEvent);
}

// Whoever has shown the secret or the key is taken to belong to the job. Outside a job, it may as well be the
// client of a server, who has no business with the names of the other clients.
bool EndpointLane::answers_other_hosts() const {
  const JobIdentity& identity = job_identity();
  const bool in_job = identity.rank ? identity.ranks != 1U : !identity.job.empty();
  return settings().inspect && in_job && contact_ && (contact_->keyed || contact_->address.has_secret());
}

void EndpointLane::report(std::string_view event) noexcept try {
  if (settings().report_to.empty() || !opened_ || closing_reported_) return;
  closing_reported_ = event == kClosedEvent;
  ProgressThread::instance().send_report(inspection_entry_->snapshot(Contacts::kOwn, event));
} catch (const std::exception&) {
  domain_.log().warn(FI_LOG_EP_CTRL, "cannot write a report: {}", Failure::current().what());
}

void EndpointLane::close() noexcept {
  report(kClosedEvent);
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
  report(kClosedEvent);
  if (collectives_) collectives_->abandon();
  // With no goodbye, since the program did not close it.
  if (opened_) engine_->sessions().close_sessions(false);
}

void EndpointLane::describe_to(Outline& outline, Contacts contacts) {
  if (!engine_) return;
  heading_(*this, outline);
  const std::chrono::duration<double> absence = current_worker()->programs_absence();
  outline.fields({{"last_poll_age_s", absence.count()}});
  describe(*engine_, tx(), outline);
  write_contacts(outline, contacts);
  outline.end();
}

void EndpointLane::write_contacts(Outline& outline, Contacts contacts) {
  if (contacts == Contacts::kNone || !contact_) return;
  Contact own = *contact_;
  if (contacts != Contacts::kAllWithKey) own.key.clear();
  outline.fields({{"contact", own.to_string()}});
  if (contacts == Contacts::kOwn) return;
  // A rank may also serve clients, which must not learn each other's names.
  const auto is_outsider = [&](PeerId id) {
    const KnownPeer* peer = engine_->directory.find(id);
    return contacts == Contacts::kAll && job_identity().rank && peer != nullptr && peer->incarnation != 0 &&
           !peer->introduction;
  };
  outline.begin_list("contacts");
  record_.addresses->visit([&](fi_addr_t index, const Address& address) {
    if (is_outsider(address.fingerprint())) return;
    outline.row(
        {{"address", address.to_string()}, {"index", index}, {"contact", own.at(address).to_string()}});
  });
  // Open MPI inserts a peer only when it first names it, so a whole host may be known only as having called.
  for (const Session& session : engine_->sessions().all()) {
    const Peer* peer = session.peer();
    if (peer == nullptr || peer->find_in(*record_.addresses) || is_outsider(peer->id)) continue;
    outline.row({{"address", peer->address.to_string()}, {"contact", own.at(peer->address).to_string()}});
  }
  outline.end();
}

}  // namespace weft
