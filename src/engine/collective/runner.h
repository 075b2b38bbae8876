#pragma once

#include <map>

#include "engine/collective/group.h"

namespace weft::collective {

// Drives the collective operations of one endpoint with that endpoint's own messages. Those point into the
// runner, so it must outlive the endpoint, and hear abandon() just before the endpoint goes.
class Runner final : public Task, private Group::Host {
 public:
  Runner(Poller& poller, PeerTable& peers, Initiator& initiator);

  // Returns the group's address. An endpoint that is not on the roster may take part if it is `invited`; it
  // joins at once and can do nothing with the group.
  fi_addr_t join(const AddressTable& book, const Group::Roster& roster, bool invited, Observer& joined);
  // What has been posted runs on, so the other members are not left waiting.
  void leave(fi_addr_t address) noexcept;

  // Null if the endpoint has no such group.
  Group* find(fi_addr_t address);
  // False if `depth` operations are unfinished.
  bool post(Group& group, const Call& call, size_t depth);

  // Drops what is unfinished.
  void abandon() noexcept;

 private:
  bool poll() override;
  void on_failure(const Failure& /*failure*/) noexcept override {}

  Messenger& messenger() noexcept override { return messenger_; }
  void schedule(Group& group) noexcept override;
  void report(const Operation& operation) noexcept override;
  void on_join_ended(uint64_t join_tag) noexcept override;

  // Starts the oldest join with that tag.
  void give_turn(uint64_t join_tag) noexcept;
  void sweep_departed() noexcept;
  // The other members wait for our next step, so it must be taken even if the program has stopped calling.
  void update_need() noexcept { set_needs_progress(joining_ + unfinished_ != 0 || !ready_.empty()); }

  Messenger messenger_;
  // Addresses rise, so this is in the order of joining.
  std::map<fi_addr_t, Group> groups_;
  List<Group> ready_;
  size_t joining_ = 0;
  size_t unfinished_ = 0;
  size_t departed_ = 0;
};

}  // namespace weft::collective
