// A running process's snapshot, summed over its endpoints.
#pragma once

#include <map>

#include "weft/job/survey.h"

namespace weft::tools {

struct Activity {
  // With headers, and over links that have closed too, so they never fall.
  struct Bytes {
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  Bytes all_links;
  std::map<std::string, Bytes> by_transport;
  uint64_t peers = 0;
  uint64_t resumed = 0;
  uint64_t pending_sends = 0;
  uint64_t posted_receives = 0;
  uint64_t unexpected_messages = 0;
  uint64_t unexpected_total = 0;
  // Since the program last read a queue or a counter.
  std::optional<double> last_poll_age_s;
  // It is reading one now, or was a moment ago.
  bool waiting = false;

  // Only a process that reports counts these.
  struct Counts {
    uint64_t messages = 0;
    uint64_t bytes = 0;
    double waited = 0;
  };
  std::optional<Counts> counts;
};

Activity activity_of(const Snapshot& snapshot);

// False too if it cannot be asked, since then nothing will ever show that it has ended.
bool may_be_running(const Member& member);

}  // namespace weft::tools
