#include <sched.h>

#include "base/failure.h"
#include "client/process/processors.h"

namespace weft::tools {

int processor_limit() { return CPU_SETSIZE; }

std::vector<int> allowed_processors() {
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) != 0) fail_errno("sched_getaffinity");
  std::vector<int> allowed;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) allowed.push_back(cpu);
  }
  return allowed;
}

void pin_to(std::initializer_list<int> cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0)
    fail_errno(fmt::format("moving to processor {}", *cpus.begin()));
}

}  // namespace weft::tools
