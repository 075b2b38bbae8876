// One seed's story, in acts. In each, the processes post at random while some close, die and restart and
// connections break; then the network comes to rest and the books must balance. Links and what peers know of
// each other carry over.
#include "world.h"

#include <list>

#include "engine/session/lingering_link.h"
#include "program.h"
#include "seeded_random.h"
#include "verdict.h"
#include "virtual_time.h"

namespace weft::simulation {
namespace {

constexpr size_t kActs = 4;
constexpr size_t kMostRoundsToRest = 1'000'000;

class World {
 public:
  explicit World(uint64_t seed) : dice_(seed) {}

  Outcome run() {
    for (size_t seat = 0; seat < kSeats; ++seat) start(seat);
    for (size_t act = 0; act < kActs; ++act) play_act();
    for (Process* process : seats_) {
      if (process != nullptr) process->close();
    }
    Ledger nothing;
    come_to_rest(nothing);
    require(LingeringLink::outstanding() == 0, "a lingering link never ended");
    for (Process& process : processes_)
      require(process.poller.tasks().empty(), "a task outlived its endpoint");
    return outcome_;
  }

 private:
  void play_act() {
    trace("-- a new act");
    Ledger ledger;
    Program program(dice_, ledger, seats_);
    for (size_t seat = 0; seat < kSeats; ++seat) {
      if (seats_[seat] == nullptr) ledger.disturb(seat);
    }
    const size_t fault_one_in = dice_.pick({SIZE_MAX, 300, 40});
    const size_t break_one_in = dice_.pick({SIZE_MAX, 30, 4});
    network_.frail_one_in = dice_.pick({SIZE_MAX, 2});
    const size_t polls = dice_.pick({1, 4, 16});
    const size_t receives = dice_.pick({0, 2, 2, 4});
    for (size_t steps = dice_.pick({30, 200, 1000}); steps > 0; --steps) {
      pass_time(std::chrono::microseconds(dice_.below(300)));
      const size_t seat = dice_.below(kSeats);
      Process* process = seats_[seat];
      if (const size_t choice = dice_.below(polls + receives + 2); choice < polls) {
        turn(*std::next(processes_.begin(), dice_.below(processes_.size())), ledger);
      } else if (process == nullptr) {
        if (dice_.one_in(4)) start(seat);
      } else if (dice_.one_in(fault_one_in)) {
        stop(*process, ledger);
      } else if (dice_.one_in(break_one_in)) {
        process->break_a_connection();
      } else if (dice_.one_in(60)) {
        process->replace_passing_region();
      } else {
        choice < polls + receives ? program.receive(*process) : program.transmit(*process);
      }
    }
    settle(program, ledger);
    outcome_ = {outcome_.operations + ledger.operations().size(),
                Dice(outcome_.digest + ledger.digest()).next()};
    processes_.remove_if([](Process& process) { return !process.alive() && process.poller.tasks().empty(); });
    if (processes_.empty()) start(0);
  }

  void start(size_t seat) {
    trace("seat {} starts", seat);
    seats_[seat] = &processes_.emplace_back(network_, seat, ++incarnations_);
  }

  void stop(Process& process, Ledger& ledger) {
    const bool kills = dice_.one_in(2);
    trace("seat {} {}", process.seat, kills ? "is killed" : "closes");
    const bool first_fault = !ledger.disturbed(process.seat);
    ledger.disturb(process.seat);
    ledger.read_completions(process);
    for (Operation& receive : ledger.operations()) {
      if (receive.kind != Operation::Kind::kReceive || receive.peer != process.seat) continue;
      receive.bereaved =
          kills && first_fault && receive.owner->alive() && receive.owner->has_greeted(process.seat);
    }
    kills ? process.kill() : process.close();
    require(process.completions.empty(), "closing seat {} wrote a completion", process.seat);
    seats_[process.seat] = nullptr;
    for (Operation& operation : ledger.operations()) {
      if (operation.owner == &process) operation.memory.reset();
    }
  }

  bool turn(Process& process, Ledger& ledger) {
    bool worked = process.poller.progress();
    if (process.poller.next_deadline() <= Clock::now()) worked |= process.poller.run_timers();
    if (dice_.one_in(2)) ledger.read_completions(process);
    return worked;
  }

  // False if no timer is set.
  bool skip_to_next_deadline() {
    auto deadline = Clock::time_point::max();
    for (const Process& process : processes_) deadline = std::min(deadline, process.poller.next_deadline());
    if (deadline == Clock::time_point::max()) return false;
    pass_time(deadline - Clock::now());
    return true;
  }

  void come_to_rest(Ledger& ledger) {
    for (size_t rounds = 0, worked = 1; worked != 0 || skip_to_next_deadline(); ++rounds) {
      require(rounds < kMostRoundsToRest, "the network never comes to rest");
      worked = 0;
      for (Process& process : processes_) worked += turn(process, ledger) ? 1 : 0;
    }
    for (Process& process : processes_) ledger.read_completions(process);
  }

  void settle(Program& program, Ledger& ledger) {
    trace("-- settling");
    for (bool received = true; received;) {
      come_to_rest(ledger);
      received = false;
      for (Process* process : seats_) received |= process != nullptr && program.receive_what_waits(*process);
    }
    for (Operation& operation : ledger.operations()) {
      if (operation.ended || operation.transmits() || !operation.owner->alive()) continue;
      require(!operation.bereaved || seats_[*operation.peer] != nullptr, "#{} still waits for a dead peer",
              operation.id);
      Program::cancel(operation);
    }
    come_to_rest(ledger);
    ledger.audit();
    program.audit_regions();
    for (Process* process : seats_) {
      if (process != nullptr) process->require_empty();
    }
  }

  Dice dice_;
  Network network_{dice_};
  // Those that have gone stay while their lingering links last.
  std::list<Process> processes_;
  Seats seats_{};
  uint64_t incarnations_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(uint64_t seed) {
  seed_library(seed);
  return World(seed).run();
}

}  // namespace weft::simulation
