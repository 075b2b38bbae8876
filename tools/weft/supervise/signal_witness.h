// Tells a signal that was sent to this process alone from one that the processes around it got too.
#pragma once

#include <sys/types.h>

#include <chrono>

namespace weft::tools {

// The kernel does not say which it was, and it matters: to mpirun and many others, a second SIGINT or SIGTERM
// means to quit without cleaning up. So an idle child, which nobody has a reason to signal by its pid, keeps
// what it is sent until it is asked.
class SignalWitness {
 public:
  SignalWitness();
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  // Each signal is seen once. To say no takes some milliseconds, in case the sender is still at work.
  bool has_seen(int signal);

 private:
  pid_t pid_ = 0;
  int socket_ = -1;
};

// Takes `signal`, which is blocked, if it is pending or comes within `patience`.
bool take_signal(int signal, std::chrono::milliseconds patience);

}  // namespace weft::tools
