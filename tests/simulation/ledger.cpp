#include "ledger.h"

#include "verdict.h"

namespace weft::simulation {

using Kind = Operation::Kind;

Operation& Ledger::find(uint64_t id) {
  require(id != 0 && id <= operations_.size(), "a completion names #{}, which was never posted", id);
  return operations_[id - 1];
}

bool Ledger::calm(const Operation& operation) const {
  return !disturbed(operation.owner->seat) && !disturbed(*operation.peer);
}

void Ledger::read_completions(Process& process) {
  for (CompletionQueue& queue = process.completions; !queue.empty();) {
    if (queue.readable() != 0) {
      queue.pop(1, [&](Completion completion) { judge(process, completion, 0, 0); });
    } else {
      const FailedCompletion failure = queue.pop_failure();
      trace("  error: {}", failure.cause.what());
      judge(process, failure.completion, failure.cause.code(), failure.overflow);
    }
  }
}

void Ledger::judge(Process& process, const Completion& completion, int error, size_t overflow) {
  const fi_cq_tagged_entry& entry = completion.entry;
  if ((entry.flags & FI_REMOTE_WRITE) != 0) {
    Operation& write = find(entry.data & UINT32_MAX);
    require(entry.data == write.data() && (write.flags & FI_REMOTE_CQ_DATA) != 0 &&
                write.peer == process.seat && write.doom == 0 && ++write.remote_entries == 1,
            "#{} has a wrong or repeated entry at its target", write.id);
    return;
  }
  Operation& operation = find(reinterpret_cast<uint64_t>(entry.op_context));
  trace("  #{} at seat {}: error {}, {} bytes, message #{}", operation.id, process.seat, error, entry.len,
        entry.tag >> Operation::kLabelBits);
  digest_ = Dice(digest_ + operation.id + (entry.tag << 20) + error).next();
  require(operation.owner == &process && !operation.ended, "#{} ended twice, or elsewhere", operation.id);
  require(!operation.memory || operation.memory->guards_intact(), "#{} wrote outside its buffer",
          operation.id);

  operation.succeeded = error == 0;
  if (error != 0 && error != FI_ETRUNC) {
    judge_failure(operation, error);
  } else if (operation.transmits()) {
    judge_transmit(operation);
  } else if ((entry.flags & FI_RECV) != 0) {
    judge_message(operation, completion, overflow);
  }
  if (operation.kind == Kind::kPeek && operation.partner != nullptr) return;
  if ((operation.flags & FI_MULTI_RECV) != 0 && (entry.flags & FI_MULTI_RECV) == 0) return;
  operation.ended = true;
  operation.memory.reset();
}

void Ledger::judge_failure(const Operation& operation, int error) const {
  if (error == operation.doom || error == operation.risk) return;
  // A receive from anyone fails if the message that it was matched with is cut off.
  const bool excused = operation.peer ? disturbed(*operation.peer) : disturbed_ != std::array<bool, kSeats>{};
  require(excused, "#{} failed with error {} although its peer is well", operation.id, error);
  require(error == FI_ECONNRESET || error == FI_ECONNREFUSED || error == FI_ESHUTDOWN,
          "#{} lost its peer and failed with error {}", operation.id, error);
}

void Ledger::judge_transmit(const Operation& operation) {
  require((operation.flags & kNoEntry) == 0, "the inject #{} wrote an entry", operation.id);
  require(operation.doom == 0, "#{} succeeded and should have been refused", operation.id);
  if (!calm(operation)) return;
  require(!operation.result || operation.memory->holds(0, *operation.result), "#{} fetched wrong bytes",
          operation.id);
  if ((operation.flags & FI_FENCE) == 0) return;
  for (uint64_t id = 1; id < operation.id; ++id) {
    const Operation& earlier = find(id);
    require(!earlier.transmits() || earlier.owner != operation.owner || earlier.peer != operation.peer ||
                earlier.context != operation.context || earlier.ended || (earlier.flags & kNoEntry) != 0,
            "the fenced #{} ended before #{}", operation.id, id);
  }
}

void Ledger::judge_message(Operation& receive, const Completion& completion, size_t overflow) {
  const fi_cq_tagged_entry& entry = completion.entry;
  Operation& message = find(entry.tag >> Operation::kLabelBits);
  const bool has_data = (message.flags & FI_REMOTE_CQ_DATA) != 0;
  require(message.kind == Kind::kSend && message.peer == receive.owner->seat && receive.accepts(message),
          "#{} got #{}, which it does not accept", receive.id, message.id);
  require(entry.tag == message.tag() && entry.len + overflow == message.size &&
              ((entry.flags & FI_REMOTE_CQ_DATA) != 0) == has_data &&
              (!has_data || entry.data == message.data()) &&
              (completion.source == FI_ADDR_NOTAVAIL || completion.source == message.owner->seat),
          "#{} describes #{} wrongly", receive.id, message.id);

  const bool claimed = receive.partner != nullptr;
  require(claimed ? receive.partner == &message : message.partner == nullptr, "#{} was received twice",
          message.id);
  if (receive.kind == Kind::kPeek && (receive.flags & (FI_CLAIM | FI_DISCARD)) == 0) return;
  message.partner = &receive;
  if (receive.kind == Kind::kPeek && (receive.flags & FI_DISCARD) == 0) receive.partner = &message;
  if (!receive.memory) return;

  const Buffer& buffer = receive.memory->buffer();
  const size_t offset = static_cast<std::byte*>(entry.buf) - static_cast<std::byte*>(buffer.data());
  require(overflow == 0 || entry.len == buffer.size(), "#{} was cut short with room to spare", message.id);
  require(receive.memory->holds(offset, content(message.id, entry.len)), "#{} got wrong bytes from #{}",
          receive.id, message.id);
}

bool Ledger::must_arrive(const Operation& message) const {
  if (disturbed(*message.peer) || message.context >= kContexts) return false;
  switch (message.owner->fate) {
    case Process::Fate::kAlive: return true;
    case Process::Fate::kClosed: return message.succeeded || message.size <= kGuaranteedPayload;
    case Process::Fate::kKilled:
      return message.succeeded && (message.flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)) != 0;
  }
  return false;
}

// No receive takes a message while an earlier one from the same sender is there for it.
void Ledger::audit_order(const Operation& message) const {
  const Operation& receive = *message.partner;
  for (const Operation& earlier : operations_) {
    if (&earlier == &message) return;
    if (earlier.kind != Kind::kSend || earlier.owner != message.owner || earlier.partner == nullptr) continue;
    require(earlier.partner->owner != receive.owner || !receive.accepts(earlier) ||
                earlier.partner->id <= receive.id,
            "#{} overtook #{} on its way to #{}", message.id, earlier.id, receive.id);
  }
}

void Ledger::audit() const {
  for (const Operation& operation : operations_) {
    const bool silent = (operation.flags & kNoEntry) != 0;
    require(operation.ended || silent || operation.owner->fate != Process::Fate::kAlive, "#{} never ended",
            operation.id);
    if (operation.kind == Kind::kSend) {
      require(operation.partner != nullptr || !must_arrive(operation), "#{} was lost", operation.id);
      if (operation.partner != nullptr) audit_order(operation);
    } else if ((operation.flags & FI_REMOTE_CQ_DATA) != 0 && operation.succeeded &&
               !disturbed(*operation.peer)) {
      require(operation.remote_entries == 1, "the remote data of #{} was lost", operation.id);
    }
  }
}

}  // namespace weft::simulation
