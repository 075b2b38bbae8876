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
  const auto end = Clock::now();
  note_yield(end - start, end);
}

}  // namespace weft
