// Keeping measured processes on processors of their own.
#pragma once

#include <sched.h>

#include <initializer_list>
#include <vector>

#include "base/failure.h"

namespace weft::tools {

inline std::vector<int> allowed_processors() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) fail_errno("sched_getaffinity");
  std::vector<int> allowed;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) allowed.push_back(cpu);
  }
  return allowed;
}

// Where the client and the server run.
struct Processors {
  int client = 0;
  int server = 0;

  // Choose before pinning anything, which narrows what is allowed.
  static Processors first_allowed() {
    const std::vector<int> allowed = allowed_processors();
    return {.client = allowed[0], .server = allowed[1 % allowed.size()]};
  }
};

inline void pin_to(std::initializer_list<int> cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0)
    fail_errno(fmt::format("moving to processor {}", *cpus.begin()));
}

}  // namespace weft::tools
