// A process that this one starts, with a line to its parent.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "client/control/line.h"

namespace weft::tools {

// What a child can be started to do. Windows has no fork(), so there a child is this program started afresh,
// which finds its role by name and learns all else over its line.
class Role {
 public:
  using Body = void (*)(Line& to_parent);

  // For an object at namespace scope.
  Role(const char* name, Body body) noexcept : name(name), body(body), next_(std::exchange(first_, this)) {}

  // The first thing that main() does. It does not return in a process that was started for a role.
  static void play_if_asked(std::span<char*> arguments);

  const char* const name;
  const Body body;

 private:
  static inline const Role* first_ = nullptr;
  const Role* next_;
};

struct Ending {
  static Ending by_exit(int status);
  [[nodiscard]] bool well() const { return status == 0; }

  // -1 if it crashed or was killed.
  int status = 0;
  // "exit status 1", "signal 11 (Segmentation fault)"
  std::string description;
};

struct ChildOptions {
  // Whether its stdout and stderr go to Child::output().
  bool captures_output = false;
  // A socket that the child gets from Child::shared_socket().
  int shared_socket = -1;
};

// Start one before using libfabric: a fabric does not survive fork. The child ends with its parent, and says
// on stderr what its body throws.
class Child {
 public:
  explicit Child(const Role& role, const ChildOptions& options = {});
  // Only on Linux.
  explicit Child(const std::function<void(Line& to_parent)>& body, const ChildOptions& options = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { finish(); }

  Line& line() { return line_; }
  // It can be polled as a socket is, and ends when the child does.
  [[nodiscard]] const InheritedFd& output() const { return output_; }
  // Waits for some of it. Returns 0 at its end.
  [[nodiscard]] size_t read_output(std::span<char> room) const;

  // In a child.
  static InheritedFd shared_socket() { return InheritedFd(std::exchange(shared_with_parent_, -1)); }

  void kill();
  // Hangs up, and kills the child if that does not end it soon.
  const Ending& finish();

 private:
  struct Process;

  // Ends the process.
  [[noreturn]] static void play(const std::function<void(Line&)>& body, Line& line);
  // Nothing while it runs.
  std::optional<Ending> wait(std::chrono::milliseconds limit);

  friend class Role;
  static inline int shared_with_parent_ = -1;
  Line line_{InheritedFd()};
  InheritedFd output_;
  std::shared_ptr<Process> process_;
  std::optional<Ending> ending_;
};

// Runs `question` so that this process may still start children afterwards. Rethrows what it throws.
std::string ask_child(const std::function<std::string()>& question);

// Only on Linux: fork(), with the child bound to end when this process does, and with a status to wait for.
int fork_dependent();

}  // namespace weft::tools
