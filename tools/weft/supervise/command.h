// The command of `weft run`, as a child that behaves as if it had been started directly.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/os/descriptor.h"
#include "weft/supervise/signal_witness.h"

namespace weft::tools {

// Replaces this process, or says why it cannot and exits as a shell would.
[[noreturn]] void become(std::vector<std::string> words);

// The child stays in our process group, so the terminal and whoever signals the group reach it as they would
// without us. Our part is to relay what only one of the two of us is given: signals, stops and SIGKILL.
class Command {
 public:
  struct Signal {
    int number = 0;
    pid_t sender = 0;
    // It went to our whole process group, or to every process of a batch job.
    bool reached_command = false;
  };

  // From here on this process takes every signal through next_signal(). It also gives up the descriptors that
  // it inherited, but for stderr, so that a pipe ends when the command closes it. If it throws, nothing has
  // changed.
  explicit Command(const std::vector<std::string>& words);

  [[nodiscard]] pid_t pid() const { return pid_; }
  // Readable while a signal is pending.
  [[nodiscard]] int descriptor() const { return signals_.get(); }

  // Never waits for one. SIGCHLD and the signals that our own calls raise are taken but not returned.
  std::optional<Signal> next_signal();
  void pass_on(const Signal& signal);

  // The wait status, once it has ended. If job control has stopped it, this process stops too.
  std::optional<int> check();

 private:
  // Returns whether it has done so.
  [[nodiscard]] bool hand_over_terminal() const;

  Descriptor signals_;
  SignalWitness witness_;
  pid_t pid_ = 0;
  bool asked_to_stop_ = false;
  // The signal that has stopped the command, until we have followed it.
  int stopped_by_ = 0;
  // We lead our process group, and no other member of a pipeline needs the terminal.
  bool alone_on_terminal_ = false;
};

// Ends this process by the signal that ended the command, if one did. Otherwise returns its exit status.
int exit_like(int wait_status);

}  // namespace weft::tools
