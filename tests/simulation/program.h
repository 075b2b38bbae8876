// The random program that the processes run: it posts operations and enters them in the ledger.
#pragma once

#include "ledger.h"

namespace weft::simulation {

using Seats = std::array<Process*, kSeats>;

class Program {
 public:
  Program(Dice& dice, Ledger& ledger, const Seats& seats);

  void transmit(Process& process);
  void receive(Process& process);

  // For the end of an act. The first returns whether it found any message to receive.
  bool receive_what_waits(Process& process);
  static void cancel(Operation& receive);
  void audit_regions();

 private:
  Operation& begin(Operation::Kind kind, Process& process);
  void finish(Operation& operation, bool accepted);
  size_t some_size(size_t most);
  const Buffer& give_memory(Operation& operation, size_t size);
  Segments aim(Operation& operation, size_t offset);
  MutableBytes shadow(const Operation& operation, size_t offset);

  void send(Operation& operation);
  void access(Operation& operation);
  void update(Operation& operation);
  void post_receive(Operation& operation);
  void claim(Operation& peek);

  Dice& dice_;
  Ledger& ledger_;
  const Seats& seats_;
  // Acts differ in how large their transfers are, and in how many contexts and labels they spread over.
  const size_t large_one_in_;
  const size_t variety_;
  // What each strip will hold once all that was posted has been done, by target and strip.
  std::array<std::array<std::vector<std::byte>, kStrips>, kSeats> shadows_;
};

}  // namespace weft::simulation
