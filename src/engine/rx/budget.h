#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>

#include "base/list.h"
#include "engine/wire/frames.h"

namespace weft {

// Counts the memory that a receive context spends on unexpected messages, and the credit that it has promised
// to senders. rx/flow_control.h acts on it.
class Budget {
 public:
  class ThrottledSender : public Listed<Budget> {
   public:
    virtual void on_budget_restored() noexcept = 0;

   protected:
    ~ThrottledSender() = default;
  };

  explicit Budget(size_t limit) : limit_(limit) {}

  [[nodiscard]] size_t spent() const { return spent_; }
  [[nodiscard]] bool exceeded() const { return spent_ > limit_; }
  // Whether it would be if all the credit beyond the reserve were used.
  [[nodiscard]] bool overcommitted() const {
    return spent_ + promised_ - std::min(promised_, reserve()) > limit_;
  }
  // Whether the RTS of throttled senders have used up their allowance too.
  [[nodiscard]] bool exhausted() const { return spent_ > limit_ && spent_ - limit_ > limit_ / 16; }
  // The credit that one more sender may be promised. Senders that keep asking come to equal shares.
  [[nodiscard]] size_t share_of_reserve() const {
    return std::min((reserve() - std::min(reserve(), promised_)) / 4, wire::kMostCredit);
  }

  void spend(size_t bytes) { spent_ += bytes; }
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
  void promise(size_t bytes) { promised_ += bytes; }
  void take_back_promise(size_t bytes) noexcept {
    assert(bytes <= promised_);
    promised_ -= bytes;
  }
  void remember(ThrottledSender& sender) { throttled_.push_back(sender); }

 private:
  // Credit comes from a reserve above the limit, so that senders who sit on theirs take nothing from the
  // others.
  [[nodiscard]] size_t reserve() const { return limit_ / 8; }

  size_t limit_;
  size_t spent_ = 0;
  size_t promised_ = 0;
  List<ThrottledSender, Budget> throttled_;
};

}  // namespace weft
