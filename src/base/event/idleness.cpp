#include "base/event/idleness.h"

#include "base/os/thread.h"

namespace weft {

Idleness& Idleness::of_this_thread() {
  thread_local Idleness idleness;
  return idleness;
}

void Idleness::yield() {
  const auto start = Clock::now();
  yield_processor();
  note_yield(Clock::now() - start);
}

}  // namespace weft
