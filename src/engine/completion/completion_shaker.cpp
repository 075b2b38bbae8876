#include "engine/completion/completion_shaker.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace weft {

void CompletionShaker::reorder(CompletionQueue& queue, size_t count) noexcept {
  try {
    if (shuffled_ == 0) shuffle(queue);
  } catch (const std::bad_alloc&) {
    shuffled_ = queue.readable();  // the order that they have is as good as any
  }
  shuffled_ -= std::min(shuffled_, count);
}

// Entries whose order is kept form a chain. The places are dealt to the chains at random, and each chain
// fills its own in order.
void CompletionShaker::shuffle(CompletionQueue& queue) {
  const size_t count = queue.readable();
  const auto chain_of = [&](const Completion& completion) -> const void* {
    const bool transmitted = (completion.entry.flags & (FI_SEND | FI_READ | FI_WRITE | FI_COLLECTIVE)) != 0;
    return transmitted ? this : completion.entry.op_context;
  };
  std::vector<const void*> places(count);
  std::unordered_map<const void*, std::vector<Completion>> chains;
  for (size_t i = count; i-- > 0;) {
    places[i] = chain_of(queue.peek(i));
    chains[places[i]].push_back(queue.peek(i));
  }
  for (size_t i = 0; i < count; ++i) {
    std::swap(places[i], places[i + dice_.below(count - i)]);
    std::vector<Completion>& chain = chains.at(places[i]);
    queue.peek(i) = chain.back();
    chain.pop_back();
  }
  shuffled_ = count;
}

}  // namespace weft
