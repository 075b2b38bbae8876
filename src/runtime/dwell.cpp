#include "runtime/dwell.h"

#include "base/event/idleness.h"

namespace weft {
namespace {

using std::chrono::microseconds;

// A reply through shared memory, from a program that is as slow to call as ours.
constexpr auto kLongestReply = microseconds(4);
// A program that comes back sooner than this sees a reply as early as we would.
constexpr auto kShortestPause = std::chrono::nanoseconds(200);
constexpr uint8_t kWaitsPerTiming = 64;
constexpr int kRoundsPerClockReading = 8;

// A round moves only a piece of a long transfer.
constexpr auto kLongestPauseInTransfer = microseconds(10);
constexpr auto kLongestStay = microseconds(200);

}  // namespace

bool Dwell::program_is_slow_to_return() {
  if ((empty_reads_ & kTimed) != 0) {
    slow_to_return_ = Clock::now() - returned_at_ >= kShortestPause;
    until_timing_ = kWaitsPerTiming;
  } else if (until_timing_ == 0) {
    empty_reads_ = kTimed | (kReadThatWaits - 1);
    returned_at_ = Clock::now();
    return false;
  }
  --until_timing_;
  return slow_to_return_;
}

bool Dwell::wait_for_reply(Worker& worker, const CompletionQueue& queue) noexcept {
  if (!queue.empty() || !program_is_slow_to_return() || !reply_comes_.take() ||
      Idleness::of_this_thread().shares_processor())
    return false;
  const auto start = Clock::now();
  for (Clock::duration waited{}; waited < kLongestReply; waited = Clock::now() - start) {
    for (int round = 0; round < kRoundsPerClockReading; ++round) {
      if (!worker.progress()) continue;
      reply_comes_.settle(true);
      return true;
    }
  }
  reply_comes_.settle(false);
  return false;
}

void Dwell::follow_transfers(Worker& worker, const CompletionQueue& queue) noexcept {
  if (Idleness::of_this_thread().shares_processor()) return;
  const auto start = Clock::now();
  for (auto moved_at = start; queue.empty();) {
    worker.progress();
    const auto now = Clock::now();
    if (worker.take_news_of_transfer()) moved_at = now;
    if (now - moved_at >= kLongestPauseInTransfer || now - start >= kLongestStay) return;
  }
}

}  // namespace weft
