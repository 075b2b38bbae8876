#pragma once

#include <cassert>
#include <cstddef>

#include "base/list.h"

namespace weft {

// Counts the memory that a receive context spends on unexpected messages. Past the limit, senders are
// throttled: they keep their data and send only an RTS. Nobody's link stops being read.
class Budget {
 public:
  class ThrottledSender : public Listed<Budget> {
   public:
    virtual void on_budget_restored() noexcept = 0;

   protected:
    ~ThrottledSender() = default;
  };

  // What an unexpected message costs beyond its data.
  static constexpr size_t kOverhead = 200;

  explicit Budget(size_t limit) : limit_(limit) {}

  [[nodiscard]] size_t spent() const { return spent_; }
  [[nodiscard]] bool exceeded() const { return spent_ > limit_; }
  void spend(size_t bytes) { spent_ += bytes; }
  void remember(ThrottledSender& sender) { throttled_.push_back(sender); }

  void refund(size_t bytes) noexcept {
    assert(bytes <= spent_);
    spent_ -= bytes;
    // The margin keeps a sender at the limit from being stopped and started with every message.
    while (!throttled_.empty() && spent_ <= limit_ - limit_ / 4) {
      ThrottledSender& sender = throttled_.front();
      throttled_.pop_front();
      sender.on_budget_restored();
    }
  }

 private:
  size_t limit_;
  size_t spent_ = 0;
  List<ThrottledSender, Budget> throttled_;
};

}  // namespace weft
