#pragma once

#include "base/event/waiter.h"
#include "engine/completion/op_context.h"

namespace weft {

class Counter final : public Observer {
 public:
  enum class Unit { kOperations, kBytes };

  // Hears when successes and errors together have reached the threshold that it set.
  class Alarm {
   public:
    virtual void on_threshold(Counter& counter) noexcept = 0;

   protected:
    ~Alarm() = default;
  };

  explicit Counter(Unit unit) : unit_(unit) {}

  [[nodiscard]] uint64_t value() const { return value_; }
  [[nodiscard]] uint64_t errors() const { return errors_; }
  [[nodiscard]] uint64_t total() const { return value_ + errors_; }
  // The values alone would hide a counter that was reset and has got back to where it was.
  [[nodiscard]] uint64_t changes() const { return changes_; }

  void set(uint64_t value, uint64_t errors) noexcept {
    changes_ += value != value_ || errors != errors_ ? 1 : 0;
    value_ = value;
    errors_ = errors;
    waiters_.wake_all();
    if (alarm_ != nullptr && total() >= threshold_) alarm_->on_threshold(*this);
  }
  [[nodiscard]] bool has_alarm() const { return alarm_ != nullptr; }
  void set_alarm(Alarm* alarm, uint64_t threshold) {
    alarm_ = alarm;
    threshold_ = threshold;
  }

  void on_success(void* /*context*/, size_t size) noexcept override {
    set(value_ + (unit_ == Unit::kBytes ? size : 1), errors_);
  }
  void on_failure(void* /*context*/, const Failure& /*cause*/) noexcept override { set(value_, errors_ + 1); }

  Waiters<OnSubject>& waiters() { return waiters_; }

 private:
  Unit unit_;
  uint64_t value_ = 0;
  uint64_t errors_ = 0;
  uint64_t changes_ = 0;
  Waiters<OnSubject> waiters_;
  Alarm* alarm_ = nullptr;
  uint64_t threshold_ = 0;
};

}  // namespace weft
