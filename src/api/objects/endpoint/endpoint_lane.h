#pragma once

#include "api/objects/domain/domain.h"
#include "engine/collective/runner.h"
#include "runtime/inspection.h"
#include "runtime/plain_datagrams.h"
#include "runtime/reports/contact.h"
#include "transport/resume/resuming_port.h"

namespace weft {

// The transmit and the receive context with one index, and the engine behind them. An ordinary endpoint has
// one lane. Each lane of a scalable endpoint has its own sessions, and its own worker until the program binds
// them together, so they neither wait for each other's operations nor share a lock.
class EndpointLane final : public WorkerMember {
 public:
  // Starts an item of a snapshot, with the lane's lock held.
  using Heading = std::function<void(const EndpointLane&, Outline&)>;

  // Shares `companion`'s worker, or gets a new one if that is null. With no `depth`, it only receives.
  EndpointLane(Domain& domain, WorkerMember* companion, const Endpoint::Options& options,
               std::optional<size_t> depth, Heading heading);
  ~EndpointLane();

  // The rest needs the lock.
  Endpoint& engine() { return *engine_; }
  // Null if the lane has no such side.
  TxContext* tx() { return transmits_ ? &tx_ : nullptr; }
  RxContext* rx() { return engine_->sessions().local().rx; }

  void use_address_table(const AddressTable& table);
  // Each of these starts taking traffic: over sessions, as plain datagrams, or on a connection yet to be
  // made.
  void open(Worker& worker, Port& port, const Contact& contact, std::optional<resume::Options> resume);
  void open(Worker& worker, udp::DatagramSocket& socket);
  void open(Worker& worker);
  [[nodiscard]] bool opened() const { return opened_; }
  // Drops what is unfinished and says goodbye. Only destruction may follow.
  void close() noexcept;

  // Null unless it has been opened for them. Only lane 0 has collectives.
  collective::Runner* collectives() { return collectives_ ? &*collectives_ : nullptr; }
  PlainDatagrams* plain_datagrams() { return plain_datagrams_ ? &*plain_datagrams_ : nullptr; }

  // Whether the program holds that context of a scalable endpoint.
  bool tx_taken = false;
  bool rx_taken = false;

 private:
  // Under FI_PROGRESS_AUTO: a task that always needs progress, so the progress thread never stops serving the
  // worker.
  struct AutoProgress final : Task {
    explicit AutoProgress(Poller& poller) : Task(poller) { set_needs_progress(true); }
    void on_failure(const Failure& /*failure*/) noexcept override {}
  };

  void describe_to(Outline& outline, Inspection::Contacts contacts);
  void write_contacts(Outline& outline, Inspection::Contacts contacts);
  [[nodiscard]] bool answers_other_hosts() const;
  // Tells `weft run`, if it has asked to be told.
  void report(std::string_view event) noexcept;
  void on_process_exit() noexcept override;

  Domain& domain_;
  const bool transmits_;
  TxContext tx_;
  // Unused once the receive context is attached to a shared one.
  MatchQueue own_queue_;
  std::optional<collective::Runner> collectives_;
  std::optional<resume::ResumingPort> resuming_port_;
  std::optional<Endpoint> engine_;
  std::optional<PlainDatagrams> plain_datagrams_;
  std::optional<AutoProgress> auto_progress_;
  bool opened_ = false;
  bool closing_reported_ = false;
  // Empty unless it has been opened for sessions.
  std::optional<Contact> contact_;
  EndpointRecord record_{*this};
  Heading heading_;
  std::optional<Inspection::Entry> inspection_entry_;
};

}  // namespace weft
