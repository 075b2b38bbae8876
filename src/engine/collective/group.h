#pragma once

#include <vector>

#include "engine/collective/operation.h"

namespace weft::collective {

class Runner;

// An endpoint's membership of one group. Its operations run one at a time, in the order of their posting.
//
// The first is the join, in which the members draw the number that sets the group's messages apart from those
// of any other with the same members. It takes them in the order of their addresses, so that it ends, with an
// error, even if they have ranked each other differently.
class Group final : public Listed<>, private Operation::Owner {
 public:
  struct Roster {
    // Indices into the address book, by rank.
    std::span<const fi_addr_t> members;
    // Tells apart groups with the same members that are joined in no agreed order.
    Bytes key;
  };

  // Runs all the groups of an endpoint.
  class Host {
   public:
    virtual Messenger& messenger() noexcept = 0;
    // Has advance() called at the next round.
    virtual void schedule(Group& group) noexcept = 0;
    virtual void report(const Operation& ended) noexcept = 0;
    virtual void on_join_ended(uint64_t join_tag) noexcept = 0;

   protected:
    ~Host() = default;
  };

  // `joined` hears how the join ended. `nonce` differs from that of every other join.
  Group(Host& host, const AddressTable& book, const Roster& roster, uint64_t nonce, Observer& joined);

  [[nodiscard]] bool includes_us() const { return rank_ < members_.size(); }
  // With no count yet. Throws if the group cannot be used, or `root` is given and is no member.
  [[nodiscard]] Shape shape(fi_collective_op operation, std::optional<fi_addr_t> root) const;

 private:
  friend Runner;

  enum class State : uint8_t { kJoining, kJoined, kFailed };

  void on_unblocked() noexcept override;
  [[nodiscard]] PeerId identity_of(fi_addr_t member) const override;
  void add(const Call& call, uint64_t premise = 0);
  // Runs operations until one has to wait.
  void advance() noexcept;
  void end_join(const std::optional<Failure>& failure) noexcept;

  Host& host_;
  std::vector<fi_addr_t> members_;
  std::vector<std::pair<PeerId, fi_addr_t>> identities_;
  uint32_t rank_;
  State state_ = State::kJoining;
  uint64_t next_tag_ = 0;
  OwningList<Operation> operations_;
  // Null once the program has left the group.
  Observer* joined_;

  // Equal for joins whose messages look alike. Those wait their turn.
  uint64_t join_tag_ = 0;
  bool has_turn_ = false;
  std::vector<fi_addr_t> members_by_address_;
  uint64_t nonce_;
};

}  // namespace weft::collective
