#include "process.h"

#include "verdict.h"

namespace weft::simulation {

Process::Process(Network& network, size_t seat, uint64_t incarnation)
    : seat(seat),
      incarnation(incarnation),
      tx(kCoreLog, network.dice.pick({2, 16, 4096})),
      steady_(kSeats * kLaneSize) {
  Dice& dice = network.dice;
  for (size_t other = 0; other < kSeats; ++other) book_.insert(address_of(other));
  add_region(kSteadyKey, steady_, dice.one_in(2) ? 0 : 8 * dice.below(steady_.size() / 8));
  replace_passing_region();

  const size_t budget = dice.pick({0, 2000, 100'000, SIZE_MAX});
  endpoint.emplace(Endpoint::Options{.incarnation = incarnation, .inboxes = kContexts, .budget = budget},
                   regions_, kCoreLog);
  endpoint->use_address_book(book_);
  tx.sinks.queue = &completions;
  const bool with_sources = dice.one_in(3);
  for (size_t context = 0; context < kContexts; ++context) {
    RxContext& inbox = *endpoint->inbox(context);
    inbox.sinks.queue = &completions;
    inbox.sources = with_sources ? &book_ : nullptr;
    queues[context].attach(inbox);
  }
  endpoint->open(&port_.emplace(network, poller, address_of(seat)), address_of(seat));
}

std::shared_ptr<Region> Process::add_region(uint64_t key, MutableBytes memory, size_t cut) {
  const auto region = std::make_shared<Region>();
  if (cut != 0) region->memory.append(memory.data(), cut);
  region->memory.append(memory.data() + cut, memory.size() - cut);
  region->key = key;
  region->access = FI_REMOTE_READ | FI_REMOTE_WRITE;
  region->open = true;
  regions_.add(region);
  return region;
}

void Process::replace_passing_region() {
  if (passing_) {
    regions_.remove(*passing_);
    endpoint->withdraw_closed_regions();
    std::memset(passing_memory_.back().data(), 0, kLaneSize);
  }
  passing_ =
      add_region(passing_ ? passing_->key + 1 : kSteadyKey + 1, passing_memory_.emplace_back(kLaneSize), 0);
}

void Process::close() {
  endpoint.reset();
  port_.reset();
  fate = Fate::kClosed;
  require(tx.operations.taken() == 0, "operations outlived the endpoint of seat {}", seat);
}

void Process::kill() {
  port_->sever();
  close();
  fate = Fate::kKilled;
}

bool Process::has_greeted(size_t other) const {
  const auto& sessions = endpoint->sessions();
  return std::any_of(sessions.begin(), sessions.end(), [&](const Session& session) {
    return session.greeted() && session.peer().address == address_of(other);
  });
}

void Process::require_empty() {
  require(tx.operations.taken() == 0, "seat {} has transmit entries in use", seat);
  require(endpoint->budget().spent() == 0, "seat {} has {} bytes of its budget spent", seat,
          endpoint->budget().spent());
  require(!poller.needs_progress(), "seat {} needs progress, so its progress thread would never park", seat);
  for (const MatchQueue& queue : queues)
    require(queue.receives_in_use() == 0, "seat {} has receive entries in use", seat);
  for (const Session& session : endpoint->sessions()) {
    require(session.arrival_count() == 0, "seat {} still expects a transfer", seat);
    require(session.requests().clear(), "seat {} is still held back", seat);
  }
  static const std::vector<std::byte> zeros(kLaneSize);
  for (; passing_memory_.size() > 1; passing_memory_.pop_front())
    require(same(passing_memory_.front(), zeros), "a closed region of seat {} was written to", seat);
}

}  // namespace weft::simulation
