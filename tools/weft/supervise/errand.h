// Work that is done in a child process and yields a text.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

namespace weft::tools {

// A thread would not do: an errand may have to be dropped at any point, and if it crashes, `weft run` and its
// command must not.
class Errand {
 public:
  explicit Errand(const std::function<std::string()>& work);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  // Kills it if it is still running.
  ~Errand();

  // Never waits; SIGCHLD says when to ask. Nothing while it runs, and an empty text if it failed.
  std::optional<std::string> result();

 private:
  int file_;
  pid_t pid_ = 0;
};

}  // namespace weft::tools
