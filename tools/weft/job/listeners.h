// The processes of this host that take questions, and asking them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/os/clock.h"
#include "base/os/net/inspection_socket.h"

namespace weft::tools {

struct LocalListener {
  // As this tool sees it.
  pid_t pid = 0;
  InspectionSocket::Owner owner;
};

// Those in this network namespace whose processes this tool can see, by pid.
std::vector<LocalListener> find_listeners();

struct LocalReply {
  enum class Outcome : uint8_t { kAnswered, kStopped, kSilent, kGone, kRefused };

  pid_t pid = 0;
  Outcome outcome = Outcome::kSilent;
  // The snapshot, or else the words that complete a sentence about the process.
  std::string text;
};

// Asks them side by side. The replies are in their order.
std::vector<LocalReply> ask_listeners(std::span<const LocalListener> listeners,
                                      InspectionSocket::Word question, Clock::duration time_limit);

}  // namespace weft::tools
