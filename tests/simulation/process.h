#pragma once

#include "engine/endpoint/endpoint.h"
#include "memory.h"
#include "network.h"

namespace weft::simulation {

// A seat is an address. Processes take it one after another.
inline constexpr size_t kSeats = 4;
inline constexpr size_t kContexts = 2;
inline constexpr int kContextBits = 2;

// The steady region has a strip for each seat and each context that it can aim at, so that every byte has one
// ordered stream of writers, and so a known value.
inline constexpr uint64_t kSteadyKey = 1;
inline constexpr size_t kStripSize = 80'000;
inline constexpr size_t kStrips = kSeats * kContexts;
inline size_t strip_of(size_t seat, size_t context) { return seat * kContexts + context; }

// First contact differs between a plain address and a name with a secret.
inline Address address_of(size_t seat) {
  return Address::loopback(AF_INET).with_port(1000 + seat).with_secret({static_cast<uint8_t>(seat % 2)});
}

// One scalable endpoint of the real engine, with all that it is bound to. Only its first lane transmits.
class Process {
 public:
  Process(Network& network, size_t seat, uint64_t incarnation);

  // Afterwards the poller may still have lingering links to see through.
  void close();
  void kill();
  void break_a_connection() { port_->break_a_connection(); }
  // Closes the passing region, whatever is under way in it, and registers another.
  void replace_passing_region();

  // A copy.
  [[nodiscard]] std::vector<std::byte> strip(size_t index) const;
  [[nodiscard]] bool alive() const { return fate == Fate::kAlive; }
  Initiator& initiator() { return lanes[0]->initiator; }
  [[nodiscard]] uint64_t passing_key() const { return passing_->key; }
  [[nodiscard]] bool has_greeted(size_t other);
  // Once every operation has ended.
  void require_empty();

  const size_t seat;
  const uint64_t incarnation;
  enum class Fate { kAlive, kClosed, kKilled } fate = Fate::kAlive;
  Poller poller;
  CompletionQueue completions;
  TxContext tx;
  std::array<MatchQueue, kContexts> queues{MatchQueue(kCoreLog), MatchQueue(kCoreLog)};
  std::array<std::optional<Endpoint>, kContexts> lanes;

 private:
  std::shared_ptr<Region> add_region(uint64_t key, MutableBytes memory, size_t cut,
                                     MemoryDescriptor kind = {});

  AddressTable book_{kContextBits, false};
  RegionTable regions_;
  std::vector<std::byte> steady_memory_;
  std::shared_ptr<Region> steady_;
  std::shared_ptr<Region> passing_;
  // That of closed regions is kept, cleared, to show that nobody writes there again.
  std::deque<std::vector<std::byte>> passing_memory_;
  std::optional<SimulatedPort> port_;
  std::array<std::optional<resume::ResumingPort>, kContexts> resuming_ports_;
};

}  // namespace weft::simulation
