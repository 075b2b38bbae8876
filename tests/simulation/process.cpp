#include "process.h"

#include "verdict.h"

namespace weft::simulation {

Process::Process(Network& network, size_t seat, uint64_t incarnation)
    : seat(seat),
      incarnation(incarnation),
      tx(kCoreLog, network.dice.pick({2, 16, 4096})),
      steady_memory_(kStrips * kStripSize) {
  Dice& dice = network.dice;
  for (size_t other = 0; other < kSeats; ++other) book_.insert(address_of(other));
  steady_ =
      add_region(kSteadyKey, steady_memory_, dice.one_in(2) ? 0 : 8 * dice.below(steady_memory_.size() / 8),
                 some_kind_of_memory(dice));
  replace_passing_region();

  const size_t budget = dice.pick({0, 2000, 100'000, SIZE_MAX});
  const bool with_sources = dice.one_in(3);
  tx.sinks.rebind([&](SinkBindings& bound) { bound.queue = &completions; });
  port_.emplace(network, poller, address_of(seat));
  for (Lane lane = 0; lane < kContexts; ++lane) {
    Endpoint& endpoint = lanes[lane].emplace(
        Endpoint::Options{.incarnation = incarnation, .lane = lane, .budget = budget}, regions_, kCoreLog);
    endpoint.directory.use_address_table(book_);
    endpoint.rx.sinks.rebind([&](SinkBindings& bound) {
      bound.queue = &completions;
      bound.sources = with_sources ? &book_ : nullptr;
    });
    queues[lane].attach(endpoint.rx);
    endpoint.peers().on_lost = [this, lane](const Address& peer) {
      lanes[1 - lane]->peers().hear_of_loss(peer);
    };
    endpoint.peers().open(resuming_ports_[lane].emplace(*port_, port_->resume_options(lane)),
                          address_of(seat));
  }
}

std::vector<std::byte> Process::strip(size_t index) const {
  std::vector<std::byte> bytes(kStripSize);
  steady_->memory.read(index * kStripSize, bytes);
  return bytes;
}

std::shared_ptr<Region> Process::add_region(uint64_t key, MutableBytes memory, size_t cut,
                                            MemoryDescriptor kind) {
  const auto region = std::make_shared<Region>();
  if (cut != 0) region->memory.append(memory.data(), cut);
  region->memory.append(memory.data() + cut, memory.size() - cut, kind);
  region->key = key;
  region->access = FI_REMOTE_READ | FI_REMOTE_WRITE;
  region->open = true;
  regions_.add(region);
  return region;
}

void Process::replace_passing_region() {
  if (passing_) {
    regions_.remove(*passing_);
    for (auto& lane : lanes) lane->regions.review_access();
    std::memset(passing_memory_.back().data(), 0, kStripSize);
  }
  passing_ =
      add_region(passing_ ? passing_->key + 1 : kSteadyKey + 1, passing_memory_.emplace_back(kStripSize), 0);
}

void Process::close() {
  // The first lane closes last, and takes the links that are still waiting for any.
  Acceptor* const first = port_->hand_links_to({}).front();
  for (Lane lane = kContexts; lane-- > 0;) {
    if (lane == 0) port_->hand_links_to({first});
    lanes[lane].reset();
    resuming_ports_[lane].reset();
  }
  port_.reset();
  fate = Fate::kClosed;
  require(tx.operations.taken() == 0, "operations outlived the endpoint of seat {}", seat);
}

void Process::kill() {
  port_->sever();
  close();
  fate = Fate::kKilled;
}

bool Process::has_greeted(size_t other) {
  return std::ranges::any_of(lanes, [&](std::optional<Endpoint>& lane) {
    const auto& sessions = lane->sessions().all();
    return std::any_of(sessions.begin(), sessions.end(), [&](const Session& session) {
      return session.greeted() && session.peer()->address == address_of(other);
    });
  });
}

void Process::require_empty() {
  require(tx.operations.taken() == 0, "seat {} has transmit entries in use", seat);
  require(!poller.needs_progress(), "seat {} needs progress, so its progress thread would never park", seat);
  for (const MatchQueue& queue : queues)
    require(queue.receives_in_use() == 0, "seat {} has receive entries in use", seat);
  for (auto& lane : lanes) {
    require(lane->rx.budget.spent() == 0, "seat {} has {} bytes of its budget spent", seat,
            lane->rx.budget.spent());
    for (const Session& session : lane->sessions().all()) {
      require(session.inbound_transfers() == 0, "seat {} still expects a transfer", seat);
      require(session.queue().clear(), "seat {} is still held back", seat);
    }
  }
  static const std::vector<std::byte> zeros(kStripSize);
  for (; passing_memory_.size() > 1; passing_memory_.pop_front())
    require(same(passing_memory_.front(), zeros), "a closed region of seat {} was written to", seat);
}

}  // namespace weft::simulation
