#pragma once

#include <atomic>
#include <list>

#include "transport/letter.h"

namespace weft {

// Takes a report to the `weft run` that FI_WEFT_REPORT_TO names, without keeping the program waiting. It
// calls all the addresses of that host at once, hands the text to the first that proves the key, and then
// destroys itself.
class Courier final : private Task {
 public:
  // A failure is only logged.
  static void send(Poller& poller, std::string report) noexcept;
  // Exit waits for these.
  static size_t outstanding() { return outstanding_; }

 private:
  class Attempt;

  Courier(Poller& poller, std::string report);
  ~Courier() override;

  bool poll() override;
  void on_timer() override;
  void on_failure(const Failure& failure) noexcept override;

  static inline std::atomic<size_t> outstanding_ = 0;
  // Once a report has found no way, the process does not wait for another.
  static inline std::atomic<bool> hopeless_ = false;

  OutgoingLetter letter_;
  std::list<Attempt> attempts_;
  // The one that the letter leaves on.
  const Attempt* chosen_ = nullptr;
  // Whether kTimeToConnect has passed.
  bool extended_ = false;
  bool over_ = false;
};

}  // namespace weft
