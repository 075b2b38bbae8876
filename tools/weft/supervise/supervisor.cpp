#include "weft/supervise/supervisor.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/failure.h"

namespace weft::tools {
namespace {

// A shell's exit statuses.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSignalled = 128;

[[noreturn]] void become(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  const int error = errno;
  const bool assignment = error == ENOENT && command[0].find('=') != std::string::npos;
  fmt::print(stderr, "weft: cannot run {}: {}{}\n", command[0], std::strerror(error),
             assignment ? "; variables go before `weft run`" : "");
  _exit(error == ENOENT ? kNotFound : kCannotExecute);
}

int run_and_wait(const std::vector<std::string>& command) {
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&watched, signal);
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, there would be no status to wait for
  sigprocmask(SIG_BLOCK, &watched, &before);

  const pid_t child = fork();
  if (child < 0) fail_errno("starting the command");
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    become(command);
  }

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    // What the terminal sends has reached the command too. What a process sent to us is meant for it.
    if (sigwaitinfo(&watched, &signal) > 0 && signal.si_code == SI_USER) kill(child, signal.si_signo);
  }
  if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
  // The shell would have said so, had we not come between.
  fmt::print(stderr, "weft: {}: {}\n", command[0], strsignal(WTERMSIG(status)));
  return kSignalled + WTERMSIG(status);
}

}  // namespace

Supervisor::Supervisor(const SupervisionOptions& options) {
  if (!options.report) return;
  if (setenv("FI_WEFT_TRAFFIC_FILE", report_.emplace().path().c_str(), 1) != 0)
    fail_errno("setting the environment");
}

int Supervisor::run(const std::vector<std::string>& command) {
  if (!report_) become(command);
  const int status = run_and_wait(command);
  fmt::print(stderr, "{}", report_->summary());
  return status;
}

}  // namespace weft::tools
