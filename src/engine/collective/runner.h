#pragma once

#include <map>

#include "engine/collective/group.h"

namespace weft::collective {

// Drives the collective operations of one endpoint with that endpoint's own messages. Those point into the
// runner, so it must outlive the endpoint, and hear abandon() just before the endpoint goes.
class Runner final : public Task {
 public:
  // Operations complete into the sinks of `transmitter`, and count against its depth.
  Runner(Poller& poller, Endpoint& endpoint, Transmitter& transmitter);

  // Returns the group's address. An endpoint that is not on the roster may take part if it is `invited`; it
  // joins at once and can do nothing with the group.
  fi_addr_t join(const AddressBook& book, Group::Roster roster, bool invited, Observer& joined);
  // What has been posted runs on, so the other members are not left waiting.
  void leave(fi_addr_t address) noexcept;

  // Null if the endpoint has no such group.
  Group* find(fi_addr_t address);
  // False if the transmit queue is full.
  bool post(Group& group, const Call& call);

  // Drops what is unfinished.
  void abandon() noexcept;

 private:
  friend Group;

  bool poll() override;
  void on_failure(const Failure& /*failure*/) noexcept override {}

  void schedule(Group& group) noexcept;
  // Starts the oldest join with that tag.
  void give_turn(uint64_t join_tag) noexcept;
  void report(const Operation& operation) noexcept;
  void sweep_departed() noexcept;

  Endpoint& endpoint_;
  Transmitter& transmitter_;
  Transmitter messenger_;
  // Addresses rise, so this is in the order of joining.
  std::map<fi_addr_t, Group> groups_;
  List<Group> ready_;
  size_t unfinished_ = 0;
  size_t departed_ = 0;
};

}  // namespace weft::collective
