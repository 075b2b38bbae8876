// Keeping two sides in step without stalling the fabric.
#pragma once

#include "client/control/line.h"

namespace weft::tools {

// Waits for the other side's call and returns its value. Meanwhile it calls `link.serve()`, because
// the other side may be waiting for this one's progress.
template <class Link>
uint64_t meet(Line& line, Link& link, uint64_t value = 0) {
  // A system call between any two polls would slow the target of one-sided operations.
  constexpr std::chrono::microseconds kBetweenLooks{100};
  constexpr int kPollsPerClockRead = 32;

  line.send(value);
  while (!line.readable()) {
    const auto next_look = Clock::now() + kBetweenLooks;
    while (Clock::now() < next_look) {
      for (int i = 0; i < kPollsPerClockRead; ++i) link.serve();
    }
  }
  return line.receive<uint64_t>();
}

}  // namespace weft::tools
