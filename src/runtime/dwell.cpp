#include "runtime/dwell.h"

#include "base/event/idleness.h"

namespace weft {
namespace {

using std::chrono::microseconds;

// A reply through shared memory, from a program that is as slow to call as ours.
constexpr auto kLongestReply = microseconds(4);
// A program that gets its replies sooner than this has no pauses between its calls.
constexpr auto kShortestReply = std::chrono::nanoseconds(300);
constexpr int kRoundsPerClockReading = 8;

// A round moves only a piece of a long transfer.
constexpr auto kLongestPauseInTransfer = microseconds(10);
constexpr auto kLongestStay = microseconds(200);

}  // namespace

bool Dwell::wait_for_reply(Worker& worker, const CompletionQueue& queue) noexcept {
  if (!queue.empty() || !reply_comes_.take() || Idleness::of_this_thread().shares_processor()) return false;
  const auto start = Clock::now();
  for (Clock::duration waited{}; waited < kLongestReply; waited = Clock::now() - start) {
    for (int round = 0; round < kRoundsPerClockReading; ++round) {
      if (!worker.progress()) continue;
      reply_comes_.settle(waited >= kShortestReply);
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
