// Only the processors of this process's group, of which there are at most 64.
#include <fmt/core.h>

#include "base/os/windows/win32.h"
#include "client/process/processors.h"

namespace weft::tools {

int processor_limit() { return 64; }

std::vector<int> allowed_processors() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  if (GetProcessAffinityMask(GetCurrentProcess(), &own, &all) == 0)
    windows::fail_last_error("listing the processors");
  std::vector<int> allowed;
  for (int cpu = 0; cpu < processor_limit(); ++cpu) {
    if ((own >> cpu & 1) != 0) allowed.push_back(cpu);
  }
  return allowed;
}

void pin_to(std::initializer_list<int> cpus) {
  DWORD_PTR set = 0;
  for (const int cpu : cpus) set |= DWORD_PTR{1} << cpu;
  if (SetProcessAffinityMask(GetCurrentProcess(), set) == 0)
    windows::fail_last_error(fmt::format("moving to processor {}", *cpus.begin()));
}

}  // namespace weft::tools
