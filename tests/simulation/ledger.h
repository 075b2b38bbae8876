// What was posted in one act, and the judge of how each operation ends.
#pragma once

#include "process.h"

namespace weft::simulation {

struct Operation {
  enum class Kind { kSend, kWrite, kRead, kAtomic, kReceive, kPeek };

  [[nodiscard]] bool transmits() const { return kind < Kind::kReceive; }
  [[nodiscard]] OpContext op_context() const { return {reinterpret_cast<void*>(id), flags}; }
  // A message is known by its tag, of which receives look only at the label.
  [[nodiscard]] uint64_t tag() const { return id << kLabelBits | label; }
  [[nodiscard]] uint64_t data() const { return id % 2 == 0 ? id : id << 32 | id; }
  [[nodiscard]] bool accepts(const Operation& message) const {
    return context == message.context && space == message.space && (!peer || *peer == message.owner->seat) &&
           ((label ^ message.label) & ~ignore) == 0;
  }

  static constexpr int kLabelBits = 3;

  // Counts from 1 in the order of posting.
  uint64_t id;
  Kind kind;
  Process* owner;
  uint64_t flags = 0;
  // The seat that it goes to, or that a receive is directed at.
  std::optional<size_t> peer;
  size_t context = 0;
  Space space = Space::kTagged;
  uint64_t label = 0;
  uint64_t ignore = 0;
  size_t size = 0;
  std::unique_ptr<Memory> memory;
  // What a read or a fetching atomic must bring.
  std::optional<std::vector<std::byte>> result;
  // The error that it has asked for, and one that it merely risks.
  int doom = 0;
  int risk = 0;
  // The peer that it waits for was killed while a link joined the two.
  bool bereaved = false;

  bool ended = false;
  bool succeeded = false;
  // For a message, the receive that got it; for a peek, the message that it holds a claim on.
  Operation* partner = nullptr;
  int remote_entries = 0;
};

class Ledger {
 public:
  Operation& add(Operation::Kind kind, Process& owner) {
    return operations_.emplace_back(Operation{operations_.size() + 1, kind, &owner});
  }
  // The last one added was not accepted.
  void retract() { operations_.pop_back(); }
  std::deque<Operation>& operations() { return operations_; }

  // The seat is empty for part of this act, which excuses what goes wrong with it.
  void disturb(size_t seat) { disturbed_[seat] = true; }
  [[nodiscard]] bool disturbed(size_t seat) const { return disturbed_[seat]; }

  void read_completions(Process& process);
  // When the network is at rest and all waiting messages have been received.
  void audit() const;

  [[nodiscard]] uint64_t digest() const { return digest_; }

 private:
  Operation& find(uint64_t id);
  void judge(Process& process, const Completion& completion, int error, size_t overflow);
  void judge_failure(const Operation& operation, int error) const;
  void judge_transmit(const Operation& operation);
  void judge_message(Operation& receive, const Completion& completion, size_t overflow);
  void audit_order(const Operation& message) const;
  [[nodiscard]] bool calm(const Operation& operation) const;
  [[nodiscard]] bool must_arrive(const Operation& message) const;

  std::deque<Operation> operations_;
  std::array<bool, kSeats> disturbed_{};
  uint64_t digest_ = 0;
};

}  // namespace weft::simulation
