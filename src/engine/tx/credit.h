#pragma once

#include <algorithm>
#include <cstddef>

#include "engine/wire/codec.h"

namespace weft {

// How much more we may send before the peer has counted what we sent so far. Each operation costs what it
// would cost the peer to keep. We ask for more when half is gone, so a peer that is in a call never makes us
// wait. The other side is rx/flow_control.h.
class Credit {
 public:
  explicit Credit(size_t first) { add(first); }

  // While it is, the quick paths look at nothing else. They may overdraw by one eager message.
  [[nodiscard, gnu::always_inline]] bool plentiful() const { return above_mark_ > 0; }
  // For an operation that brings `unsolicited` bytes in frames after its first.
  [[nodiscard]] bool covers(size_t unsolicited) const {
    return balance() > static_cast<ptrdiff_t>(unsolicited);
  }
  [[gnu::always_inline]] void spend(size_t bytes) { above_mark_ -= static_cast<ptrdiff_t>(bytes); }

  // Whether the peer has no room for a message's unsolicited data. That one message then waits for a CTS.
  [[nodiscard]] bool denies(size_t unsolicited) const { return denied_ && !covers(unsolicited); }
  void forget_denial() { denied_ = false; }

  [[nodiscard]] bool needs_request(size_t unsolicited) const {
    return !requested_ && !(plentiful() && covers(unsolicited));
  }
  [[nodiscard]] wire::CreditRequest request(size_t unsolicited) const {
    return wire::credit_request(std::max<ptrdiff_t>(balance(), 0), unsolicited + 1);
  }
  void on_requested() {
    requested_ = true;
    set_mark(0);
  }
  void on_answer(const wire::BaseHeader& answer) {
    requested_ = false;
    denied_ = answer.detail != 0;
    add(answer.id);
  }
  void add(size_t bytes) {
    above_mark_ += static_cast<ptrdiff_t>(bytes);
    set_mark(std::max<ptrdiff_t>(balance(), 0) / 2);
  }

 private:
  [[nodiscard]] ptrdiff_t balance() const { return above_mark_ + mark_; }
  void set_mark(ptrdiff_t mark) {
    above_mark_ = balance() - mark;
    mark_ = mark;
  }

  // The balance is kept in two parts, so that the quick paths test and change one number.
  ptrdiff_t above_mark_ = 0;
  ptrdiff_t mark_ = 0;
  bool requested_ = false;
  bool denied_ = false;
};

}  // namespace weft
