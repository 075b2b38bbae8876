#pragma once

#include "base/config/shaking.h"
#include "engine/completion/completion_queue.h"

namespace weft {

// Hands out a queue's completions as awkwardly as the API allows, for FI_WEFT_SHAKE: late, a few at a time
// and out of order. Two orders carry meaning and are kept: that of transmit operations, which a fence relies
// on, and that of the entries with one context, of which a multi-receive buffer's release must be the last.
class CompletionShaker {
 public:
  explicit CompletionShaker(Dice dice) : dice_(dice) {}

  // How many entries a read that does not wait, and has room for `count`, should get. Often none.
  size_t ration(size_t count) { return dice_.one_in(2) ? 0 : 1 + dice_.below(count); }
  // Just before `count` entries are popped.
  void reorder(CompletionQueue& queue, size_t count) noexcept;

 private:
  void shuffle(CompletionQueue& queue);

  Dice dice_;
  // These leading entries keep their places, so that none is passed over for ever.
  size_t shuffled_ = 0;
};

}  // namespace weft
