#pragma once

#include <optional>
#include <vector>

#include "engine/collective/messenger.h"
#include "engine/collective/schedule.h"

namespace weft::collective {

// What a program asks of a group. The buffers have at least the sizes that the shape gives.
struct Call {
  // Where it completes.
  const CompletionSinks* sinks = nullptr;
  OpContext op_context;
  Shape shape;
  // For reductions only.
  uint32_t op = FI_NOOP;
  uint32_t datatype = FI_VOID;
  Buffer input;
  Buffer output;
};

// Who an operation's messages are exchanged with, and what tells them from all others.
struct Party {
  Messenger* messenger;
  // By rank.
  std::span<const fi_addr_t> members;
  uint64_t tag;
  // Until a group has been joined, a member may not have started yet.
  bool joining;
};

// One member's run through a schedule.
//
// An operation that has failed still runs to the end, sending a notice in place of each message. So all who
// depend on a dead member learn of it, nobody is left waiting, and no message is left over.
class Operation final : public Listed<>, public Observer {
 public:
  class Owner {
   public:
    // advance() can go on. Must not call it.
    virtual void on_unblocked() noexcept = 0;
    // Who a member is, whatever has become of its entry in the address vector.
    [[nodiscard]] virtual PeerId identity_of(fi_addr_t member) const = 0;

   protected:
    ~Owner() = default;
  };

  // Takes all the memory that it will need. Members that differ in `premise` fail as if their calls differed.
  Operation(Owner& owner, const Call& call, uint64_t premise = 0);
  virtual ~Operation() = default;

  // Goes as far as it can without waiting. Returns whether it has ended.
  bool advance(const Party& party) noexcept;

  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }

 private:
  void on_data(void* context, uint64_t data) noexcept override;
  void on_success(void* context, size_t size) noexcept override;
  void on_failure(void* context, const Failure& cause) noexcept override;

  void exchange(const Action& action) noexcept;
  void send(const Action& action, const OpContext& op_context);
  void receive(const Action& action, const OpContext& op_context);
  [[nodiscard]] Send message_for(const Action& action, const OpContext& op_context, uint64_t data) const;
  void release_partner(const Action& action) noexcept;
  void note_failure(uint32_t culprit, const Failure& cause) noexcept;
  [[nodiscard]] std::byte* at(Extent extent) const;

  Owner& owner_;
  Party party_{};
  Call call_;
  Schedule schedule_;
  // The scratch store, and stand-ins for buffers that cannot be used where they are.
  HeapBytes memory_;
  std::array<std::byte*, 3> stores_{};
  // What all members must agree on. It travels with every message.
  uint64_t signature_;
  size_t next_ = 0;
  size_t unfinished_ = 0;
  bool blocked_ = false;
  std::optional<Failure> failure_;
  uint32_t culprit_ = 0;
};

// Folds `value` into `digest`.
constexpr uint64_t mix(uint64_t digest, uint64_t value) {
  digest = (digest ^ digest >> 32 ^ value) * 0x9e3779b97f4a7c15;
  return (digest ^ digest >> 29) * 0xbf58476d1ce4e5b9 + 1;
}

}  // namespace weft::collective
