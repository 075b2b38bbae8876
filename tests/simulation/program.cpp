#include "program.h"

#include "verdict.h"

namespace weft::simulation {
namespace {

using Kind = Operation::Kind;

constexpr uint64_t kAnyLabel = (1 << Operation::kLabelBits) - 1;

fi_addr_t destination_of(const Operation& operation) {
  return *operation.peer | fi_addr_t{operation.context} << (64 - kContextBits);
}

Selector selector_of(const Operation& receive) {
  return {receive.peer ? receive.owner->lanes[receive.context]->peers().source_id(*receive.peer) : kAnyPeer,
          receive.label, receive.ignore | ~kAnyLabel};
}

template <class Update>
bool try_quickly(const Operation& operation, Update update, const Segments& remote, const Buffer& source) {
  update.segment = remote[0];
  return remote.size() == 1 && source.is_plain() &&
         operation.owner->initiator().try_update(operation.owner->tx, destination_of(operation),
                                                 operation.op_context(), update, source.plain_bytes());
}

void announce(const Operation& operation) {
  constexpr std::array kNames{"send", "write", "read", "atomic", "receive", "peek"};
  trace("#{} {} at seat {}: peer {}, context {}, space {}, label {}/{}, {} bytes, flags {:#x}", operation.id,
        kNames[static_cast<int>(operation.kind)], operation.owner->seat,
        operation.peer ? std::to_string(*operation.peer) : "any", operation.context,
        static_cast<int>(operation.space), operation.label, operation.ignore, operation.size,
        operation.flags);
}

}  // namespace

Program::Program(Dice& dice, Ledger& ledger, const Seats& seats)
    : dice_(dice),
      ledger_(ledger),
      seats_(seats),
      large_one_in_(dice.pick({3, 12, 1000})),
      variety_(dice.pick({1, 2, 8})) {
  for (Process* target : seats) {
    for (size_t strip = 0; target != nullptr && strip < kStrips; ++strip)
      shadows_[target->seat][strip] = target->strip(strip);
  }
}

// Mostly small, and otherwise often next to a threshold.
size_t Program::some_size(size_t most) {
  if (!dice_.one_in(large_one_in_)) return std::min(most, dice_.up_to(dice_.pick({8, 40, 300})));
  const size_t edge =
      dice_.one_in(8) ? dice_.pick({256 << 10, 512 << 10}) : dice_.pick({4096, 8192, 16384, 65536});
  return std::min(most, dice_.one_in(2) ? edge - 1 + dice_.below(3) : dice_.up_to(edge + edge / 7));
}

const Buffer& Program::give_memory(Operation& operation, size_t size) {
  const bool scattered = (operation.flags & FI_MULTI_RECV) == 0 && dice_.one_in(4);
  operation.size = size;
  operation.memory = std::make_unique<Memory>(size, scattered ? 1 + dice_.below(limits::kPieces) : 1, dice_);
  return operation.memory->buffer();
}

Operation& Program::begin(Kind kind, Process& process) {
  Operation& operation = ledger_.add(kind, process);
  operation.context = dice_.below(std::min(variety_, kContexts));
  operation.space = variety_ > 1 && dice_.one_in(4) ? Space::kPlain : Space::kTagged;
  operation.label = dice_.below(variety_);
  return operation;
}

void Program::finish(Operation& operation, bool accepted) {
  if (!accepted) {
    require(operation.owner->tx.room() == 0, "#{} was refused by a queue with room", operation.id);
    return ledger_.retract();
  }
  announce(operation);
  if ((operation.flags & FI_INJECT) != 0) operation.memory.reset();
}

void Program::transmit(Process& process) {
  Operation& operation = begin(
      dice_.one_in(3) ? dice_.pick<Kind>({Kind::kWrite, Kind::kRead, Kind::kAtomic}) : Kind::kSend, process);
  operation.peer = dice_.below(kSeats);
  if (dice_.one_in(30)) operation.flags |= FI_FENCE;
  if (dice_.one_in(4)) operation.flags |= FI_MORE;
  if (operation.kind != Kind::kRead && dice_.one_in(3)) operation.flags |= FI_REMOTE_CQ_DATA;
  if (operation.kind <= Kind::kWrite && dice_.one_in(4))
    operation.flags |= FI_INJECT | dice_.pick({0, kNoEntry});
  if (operation.kind == Kind::kSend) return send(operation);
  operation.kind == Kind::kAtomic ? update(operation) : access(operation);
}

void Program::send(Operation& operation) {
  if (dice_.one_in(3))
    operation.flags |= dice_.pick({FI_TRANSMIT_COMPLETE, FI_DELIVERY_COMPLETE, FI_MATCH_COMPLETE});
  if (dice_.one_in(60)) {
    operation.context = kContexts;
    operation.risk = FI_EINVAL;
  }
  const Buffer& source = give_memory(
      operation, some_size((operation.flags & FI_INJECT) != 0 ? limits::kInjectSize : kLargestMessage));
  source.write(0, content(operation.id, operation.size));
  const Send send{destination_of(operation), operation.op_context(), operation.space, operation.tag(),
                  operation.data()};
  Process& process = *operation.owner;
  finish(operation, source.is_plain()
                        ? process.initiator().send(process.tx, send, bytes_at(source.data(), source.size()))
                        : process.initiator().post(process.tx, send, source));
}

// Usually at `offset` in the initiator's own strip.
Segments Program::aim(Operation& operation, size_t offset) {
  wire::Segment whole{strip_of(operation.owner->seat, operation.context) * kStripSize + offset,
                      operation.size, kSteadyKey};
  const Process* target = seats_[*operation.peer];
  if (operation.size != 0 && dice_.one_in(30)) {
    whole.key = 0;
    operation.doom = FI_EKEYREJECTED;
  } else if (operation.size != 0 && dice_.one_in(30)) {
    whole.address = kStrips * kStripSize - operation.size + 8;
    operation.doom = FI_EACCES;
  } else if (target != nullptr && dice_.one_in(5)) {
    whole = {offset, operation.size, target->passing_key()};
    operation.risk = FI_EKEYREJECTED;
  }
  if (!dice_.one_in(4)) return {whole};
  const size_t cut = dice_.up_to(whole.size) / 8 * 8;
  return {{whole.address, cut, whole.key}, {whole.address + cut, whole.size - cut, whole.key}};
}

// Empty if the operation is not aimed at a strip.
MutableBytes Program::shadow(const Operation& operation, size_t offset) {
  std::vector<std::byte>& strip =
      shadows_[*operation.peer][strip_of(operation.owner->seat, operation.context)];
  if (operation.doom != 0 || operation.risk != 0 || strip.empty()) return {};
  return MutableBytes(strip).subspan(offset, operation.size);
}

void Program::access(Operation& operation) {
  const bool reads = operation.kind == Kind::kRead;
  const Buffer& local = give_memory(
      operation, some_size((operation.flags & FI_INJECT) != 0 ? limits::kInjectSize : kStripSize));
  const size_t offset = dice_.up_to(std::min(kStripSize - operation.size, dice_.pick({64, kStripSize})));
  if (!reads) local.write(0, content(operation.id, operation.size));
  const Segments remote = aim(operation, offset);
  const bool accepted =
      (!reads && try_quickly(operation, QuickWrite{.data = operation.data()}, remote, local)) ||
      operation.owner->initiator().post(
          operation.owner->tx,
          RemoteAccess{destination_of(operation), operation.op_context(),
                       reads ? RemoteAccess::Direction::kRead : RemoteAccess::Direction::kWrite,
                       operation.data(), local, remote});
  if (const MutableBytes bytes = shadow(operation, offset); accepted && !bytes.empty()) {
    reads ? void(operation.result.emplace(bytes.begin(), bytes.end())) : local.read(bytes);
  }
  finish(operation, accepted);
}

void Program::update(Operation& operation) {
  using arithmetic::Form;
  const auto form = dice_.pick<Form>({Form::kPlain, Form::kFetch, Form::kCompare});
  const size_t size = round_up(1 + some_size(limits::kAtomicSize - 1), 8);
  const Buffer& result = give_memory(operation, size);
  const size_t offset = 8 * dice_.below(8);
  const Bytes operand = content(operation.id, size);
  const Bytes compare = content(operation.id + 1, form == Form::kCompare ? size : 0);
  const Segments remote = aim(operation, offset);
  const QuickAtomic sum{.data = operation.data(), .what = {.op = FI_SUM, .datatype = FI_UINT64}};
  const bool accepted =
      (form == Form::kPlain && try_quickly(operation, sum, remote, {operand.data(), size})) ||
      operation.owner->initiator().post(
          operation.owner->tx,
          AtomicUpdate{destination_of(operation), operation.op_context(), form,
                       form == Form::kCompare ? FI_CSWAP_LT : FI_SUM, FI_UINT64, operation.data(),
                       Buffer(operand.data(), size), Buffer(compare.data(), compare.size()),
                       form == Form::kPlain ? Buffer() : result, remote});
  if (const MutableBytes bytes = shadow(operation, offset); accepted && !bytes.empty()) {
    if (form != Form::kPlain) operation.result.emplace(bytes.begin(), bytes.end());
    for (size_t at = 0; at < size; at += 8) {
      const auto old = load<uint64_t>(&bytes[at]);
      const auto given = load<uint64_t>(&operand[at]);
      const uint64_t value = compare.empty() ? old + given : load<uint64_t>(&compare[at]) < old ? given : old;
      copy_bytes(&bytes[at], bytes_of(value));
    }
  }
  finish(operation, accepted);
}

void Program::receive(Process& process) {
  if (auto& operations = ledger_.operations(); !operations.empty() && dice_.one_in(6)) {
    Operation& earlier = operations[dice_.below(operations.size())];
    if (earlier.owner != &process || earlier.transmits() || earlier.ended) return;
    if (earlier.kind == Kind::kReceive) return cancel(earlier);
    if (earlier.partner != nullptr) claim(earlier);
    return;
  }
  Operation& operation = begin(dice_.one_in(8) ? Kind::kPeek : Kind::kReceive, process);
  if (dice_.one_in(2)) operation.peer = dice_.below(kSeats);
  operation.ignore = dice_.pick({0, 0, 1, 6, kAnyLabel});
  if (operation.kind == Kind::kReceive) return post_receive(operation);
  operation.flags = FI_PEEK | dice_.pick({0, FI_CLAIM, FI_DISCARD});
  operation.risk = FI_ENOMSG;
  announce(operation);
  process.queues[operation.context].peek(operation.space, selector_of(operation), operation.op_context());
}

void Program::post_receive(Operation& operation) {
  if (dice_.one_in(12)) operation.flags = FI_MULTI_RECV;
  const Buffer& buffer =
      give_memory(operation, dice_.one_in(large_one_in_) ? dice_.pick({80'000, 80'000, kLargestMessage})
                                                         : some_size(kLargestMessage) + dice_.pick({0, 300}));
  announce(operation);
  const Selector selector = selector_of(operation);
  MatchQueue& queue = operation.owner->queues[operation.context];
  if (!queue.try_post(operation.space, selector, buffer, operation.op_context()))
    queue.post(operation.space, selector, buffer, operation.op_context());
}

void Program::claim(Operation& peek) {
  peek.kind = Kind::kReceive;
  peek.flags = FI_CLAIM | (dice_.one_in(4) ? FI_DISCARD : 0);
  const Buffer buffer = (peek.flags & FI_DISCARD) != 0 ? Buffer() : give_memory(peek, peek.partner->size);
  announce(peek);
  peek.owner->queues[peek.context].claim(buffer, peek.op_context());
}

void Program::cancel(Operation& receive) {
  trace("cancel #{}", receive.id);
  if (receive.owner->queues[receive.context].cancel(receive.op_context().context))
    receive.risk = FI_ECANCELED;
}

bool Program::receive_what_waits(Process& process) {
  bool any = false;
  for (Operation& operation : ledger_.operations()) {
    if (operation.owner != &process || operation.kind != Kind::kPeek || operation.partner == nullptr)
      continue;
    claim(operation);
    any = true;
  }
  for (size_t context = 0; context < kContexts; ++context) {
    for (const Space space : {Space::kPlain, Space::kTagged}) {
      while (process.queues[context].has_message(space, {.ignore = UINT64_MAX})) {
        Operation& operation = ledger_.add(Kind::kReceive, process);
        operation.context = context;
        operation.space = space;
        operation.ignore = kAnyLabel;
        post_receive(operation);
        any = true;
      }
    }
  }
  return any;
}

void Program::audit_regions() {
  for (size_t target = 0; target < kSeats; ++target) {
    for (size_t strip = 0; strip < kStrips; ++strip) {
      const size_t seat = strip / kContexts;
      if (ledger_.disturbed(target) || ledger_.disturbed(seat)) continue;
      require(same(seats_[target]->strip(strip), shadows_[target][strip]),
              "the memory of seat {} is not as seat {} wrote it", target, seat);
    }
  }
}

}  // namespace weft::simulation
