#pragma once

#include <cstddef>

#include "base/list.h"

namespace weft {

// Counts the memory that an endpoint spends on messages that came before their receive. Past the limit,
// senders are asked to keep their data and announce it; nobody's link stops being read.
class Budget {
 public:
  // A sender that has been asked to hold back.
  class Debtor : public Listed<Budget> {
   public:
    virtual void on_budget_restored() noexcept = 0;

   protected:
    ~Debtor() = default;
  };

  // What a waiting message costs beyond its data.
  static constexpr size_t kOverhead = 200;

  explicit Budget(size_t limit) : limit_(limit) {}

  [[nodiscard]] size_t spent() const { return spent_; }
  [[nodiscard]] bool exceeded() const { return spent_ > limit_; }
  void spend(size_t bytes) { spent_ += bytes; }
  void remember(Debtor& debtor) { debtors_.push_back(debtor); }

  void refund(size_t bytes) noexcept {
    spent_ -= bytes;
    // The margin keeps a sender at the limit from being stopped and started with every message.
    while (!debtors_.empty() && spent_ <= limit_ - limit_ / 4) {
      Debtor& debtor = debtors_.front();
      debtors_.pop_front();
      debtor.on_budget_restored();
    }
  }

 private:
  size_t limit_;
  size_t spent_ = 0;
  List<Debtor, Budget> debtors_;
};

}  // namespace weft
