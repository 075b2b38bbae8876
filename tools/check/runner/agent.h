// The agent runs one host's sides for a runner, which may be on that host or another.
#pragma once

#include <string_view>

#include "check/check.h"
#include "check/runner/note_socket.h"
#include "client/process/child.h"

namespace weft::check {

inline constexpr std::string_view kProtocol = "weft check 2";

// Starts, relays for and reaps sides as the runner asks, until it hangs up. False if it asked for nothing.
bool serve(const NoteSocket& runner, const Options& options);

// This host's, in a process of its own.
class LocalAgent {
 public:
  LocalAgent();

  // Once. It serves until the socket closes.
  NoteSocket start(const Options& options);

 private:
  tools::Child process_;
};

}  // namespace weft::check
