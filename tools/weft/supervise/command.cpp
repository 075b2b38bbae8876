#include "weft/supervise/command.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "base/failure.h"
#include "base/os/file.h"
#include "weft/supervise/forked.h"

namespace weft::tools {
namespace {

// A shell's exit statuses.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSignalled = 128;

sigset_t every_signal() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

bool is_job_control_stop(int signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

// Empty if the process has none.
Descriptor open_terminal() {
  const int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  return terminal >= 0 ? Descriptor(terminal, "opening the terminal") : Descriptor();
}

bool is_in_foreground(pid_t group) {
  const Descriptor terminal = open_terminal();
  return terminal && tcgetpgrp(terminal.get()) == group;
}

}  // namespace

void become(std::vector<std::string> words) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  const int error = errno;
  const bool assignment = error == ENOENT && words[0].find('=') != std::string::npos;
  write_all(STDERR_FILENO, fmt::format("weft: cannot run {}: {}{}\n", words[0], std::strerror(error),
                                       assignment ? "; variables go before `weft run`" : ""));
  _exit(error == ENOENT ? kNotFound : kCannotExecute);
}

Command::Command(const std::vector<std::string>& words) {
  const sigset_t all = every_signal();
  signals_ = {signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC), "watching for signals"};
  sigset_t blocked_before;
  sigprocmask(SIG_BLOCK, &all, &blocked_before);
  // If it were ignored, there would be no status to wait for.
  const auto on_child_before = std::signal(SIGCHLD, SIG_DFL);

  const pid_t parent = getpid();
  alone_on_terminal_ = getpgrp() == parent && isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0;
  pid_ = fork();
  if (pid_ <= 0) {
    const int error = errno;
    std::signal(SIGCHLD, on_child_before);
    sigprocmask(SIG_SETMASK, &blocked_before, nullptr);
    errno = error;
    if (pid_ < 0) fail_errno("starting the command");
    die_with(parent);
    become(words);
  }
  release_inherited_descriptors();
}

std::optional<Command::Signal> Command::next_signal() {
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) == sizeof info;) {
    Signal signal{.number = static_cast<int>(info.ssi_signo), .sender = static_cast<pid_t>(info.ssi_pid)};
    if (signal.number == SIGCHLD || signal.sender == getpid()) continue;
    if (signal.number == SIGCONT) asked_to_stop_ = false;
    if (is_job_control_stop(signal.number)) asked_to_stop_ = true;

    // A stop cancels our SIGCONT and not the witness's, so it cannot be trusted with that. A second does no
    // harm.
    if (signal.number != SIGCONT && witness_.has_seen(signal.number)) {
      // timeout(1) signals us and then the group. The two are one.
      take_signal(signal.number, {});
      signal.reached_command = getpgid(pid_) == getpgrp() || signal.sender == pid_;
    }
    return signal;
  }
  return std::nullopt;
}

void Command::pass_on(const Signal& signal) {
  // What the command sends to its parent is meant for ours.
  const pid_t target = signal.sender == pid_ ? getppid() : pid_;
  if (!signal.reached_command && target > 0) kill(target, signal.number);
}

// A command that makes itself the leader of a group, as timeout(1) does, would have been one already.
bool Command::hand_over_terminal() const {
  if (!alone_on_terminal_ || getpgid(pid_) != pid_ || !is_in_foreground(getpgrp())) return false;
  // It may have been stopped for using the terminal meanwhile.
  return tcsetpgrp(open_terminal().get(), pid_) == 0 && kill(-pid_, SIGCONT) == 0;
}

std::optional<int> Command::check() {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG | WUNTRACED | WCONTINUED) == pid_) {
    if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
    stopped_by_ = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
  }
  if (hand_over_terminal()) stopped_by_ = 0;
  // A shell waits for us to stop, and will continue us. Whoever stopped the command alone would not.
  const bool by_terminal = is_job_control_stop(stopped_by_) && is_in_foreground(getpgid(pid_));
  if (stopped_by_ != 0 && (asked_to_stop_ || by_terminal)) {
    stopped_by_ = 0;
    // Any other would have to be unblocked, and the next one could then stop us without the command.
    raise(SIGSTOP);
  }
  return std::nullopt;
}

int exit_like(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return WEXITSTATUS(wait_status);
  // Our core would replace the command's.
  prctl(PR_SET_DUMPABLE, 0);
  const int signal = WTERMSIG(wait_status);
  sigset_t others = every_signal();
  sigdelset(&others, signal);
  std::signal(signal, SIG_DFL);
  sigprocmask(SIG_SETMASK, &others, nullptr);
  raise(signal);
  // The first process of a container cannot be ended so.
  return kSignalled + signal;
}

}  // namespace weft::tools
