#include "client/process/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "base/failure.h"

namespace weft::tools {

struct Child::Process {
  pid_t id = 0;
};

int fork_dependent() {
  // Whoever started this program may have left it ignored. waitpid() would then fail, and a child's crash
  // would go unseen.
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) fail_errno("cannot start a process");
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(EXIT_FAILURE);
  return child;
}

void Role::play_if_asked(std::span<char*> /*arguments*/) {}

Child::Child(const Role& role, const ChildOptions& options) : Child(role.body, options) {}

Child::Child(const std::function<void(Line&)>& body, const ChildOptions& options)
    : process_(std::make_shared<Process>()) {
  auto [ours, theirs] = Line::pair();
  InheritedFd their_output;
  // Not a socket, which /dev/stderr could not open.
  if (std::array<int, 2> ends{}; options.captures_output) {
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
    output_ = InheritedFd(ends[0]);
    their_output = InheritedFd(ends[1]);
  }
  process_->id = fork_dependent();
  line_ = std::move(process_->id > 0 ? ours : theirs);
  if (process_->id > 0) return;

  ours.take_socket();
  shared_with_parent_ = options.shared_socket;
  if (options.captures_output) {
    dup2(their_output.get(), STDOUT_FILENO);
    dup2(their_output.get(), STDERR_FILENO);
  }
  play(body, line_);
}

size_t Child::read_output(std::span<char> room) const {
  return std::max<ssize_t>(TEMP_FAILURE_RETRY(read(output_.get(), room.data(), room.size())), 0);
}

void Child::kill() {
  if (!ending_) ::kill(process_->id, SIGKILL);
}

std::optional<Ending> Child::wait(std::chrono::milliseconds limit) {
  constexpr std::chrono::microseconds kPause{200};
  int status = 0;
  for (const auto deadline = Clock::now() + limit; waitpid(process_->id, &status, WNOHANG) == 0;) {
    if (Clock::now() > deadline) return std::nullopt;
    std::this_thread::sleep_for(kPause);
  }
  if (WIFEXITED(status)) return Ending::by_exit(WEXITSTATUS(status));
  return Ending{-1, fmt::format("signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))};
}

std::string ask_child(const std::function<std::string()>& question) {
  Child child([&](Line& to_parent) {
    bool answered = false;
    std::string text;
    try {
      text = question();
      answered = true;
    } catch (const std::exception& error) {
      text = error.what();
    }
    to_parent.send(answered);
    to_parent.send_text(text);
  });
  const bool answered = child.line().receive<bool>();
  std::string text = child.line().receive_text();
  if (!answered) throw std::runtime_error(text);
  return text;
}

}  // namespace weft::tools
