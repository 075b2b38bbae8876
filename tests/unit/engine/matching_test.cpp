// MatchQueue against two plain lists that are searched from the front.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>
#include <list>
#include <map>

#include "engine/endpoint/endpoint.h"

namespace weft::matching_test {
namespace {

// A receive's context, and the number of the message that it got or a negated error.
using Outcome = std::pair<uint64_t, int64_t>;

class Pair {
 public:
  Pair() {
    rx_.sinks.rebind([this](SinkBindings& bound) { bound.queue = &completions_; });
    queue_.attach(rx_);
    for (const char* name : {"a", "b", "c"})
      peers_.push_back(endpoint_.directory.peer_at(Address::named(name)));
  }

  [[nodiscard]] PeerId source(size_t peer) const {
    return peer < peers_.size() ? peers_[peer]->id : kAnyPeer;
  }

  void post(Space space, const Selector& selector, bool quickly) {
    const uint64_t context = ++numbers_;
    if (const auto message = find(space, selector); message != waiting_.end()) {
      expected_.emplace_back(context, message->number);
      waiting_.erase(message);
    } else {
      posted_.push_back({context, space, selector});
    }
    if (!quickly || !queue_.try_post(space, selector, buffer_for(context), op_context(context)))
      queue_.post(space, selector, buffer_for(context), op_context(context));
  }

  // `way` chooses between the two quick forms and the general one.
  void deliver(Space space, size_t peer, uint64_t tag, int way) {
    const Message message{++numbers_, space, source(peer), tag};
    const auto receive =
        std::find_if(posted_.begin(), posted_.end(), [&](const Wish& wish) { return wish.accepts(message); });
    if (receive != posted_.end()) {
      expected_.emplace_back(receive->context, message.number);
      posted_.erase(receive);
    } else {
      waiting_.push_back(message);
    }
    const Envelope envelope{tag, message.number, sizeof(uint64_t), Envelope::flags_of(space), space};
    const Bytes payload = bytes_of(message.number);
    if (const QuickSink sink = rx_.quick_sink(kQuickMessages, 1); sink.queue != nullptr) {
      if (way == 0 && queue_.try_deliver<Reach::kHead>(sink, message.sender, envelope, payload)) return;
      if (way == 1 && queue_.try_deliver<Reach::kIndexed>(sink, message.sender, envelope, payload)) return;
    }
    queue_.deliver(rx_, *peers_[peer], envelope, payload);
  }

  void peek(Space space, const Selector& selector, uint64_t flags) {
    const uint64_t context = ++numbers_;
    const auto message = find(space, selector);
    expected_.emplace_back(context,
                           message == waiting_.end() ? -int64_t{FI_ENOMSG} : int64_t(message->number));
    if (message != waiting_.end() && flags != 0) {
      if (flags == FI_CLAIM) claims_.emplace_back(context, message->number);
      waiting_.erase(message);
    }
    queue_.peek(space, selector, op_context(context, FI_PEEK | flags));
  }

  void claim() {
    if (claims_.empty()) return;
    const uint64_t context = expected_.emplace_back(claims_.front()).first;
    claims_.pop_front();
    queue_.claim(buffer_for(context), op_context(context, FI_CLAIM));
  }

  void cancel(size_t choice) {
    RC_ASSERT(!queue_.cancel(op_context(numbers_ + 1).context));
    if (posted_.empty()) return;
    const auto receive = std::next(posted_.begin(), choice % posted_.size());
    expected_.emplace_back(receive->context, -FI_ECANCELED);
    RC_ASSERT(queue_.cancel(op_context(receive->context).context));
    posted_.erase(receive);
  }

  void lose(Space space, size_t peer) {
    posted_.remove_if([&](const Wish& wish) {
      const bool ends = wish.space == space && wish.selector.source == source(peer);
      if (ends) expected_.emplace_back(wish.context, -FI_ECONNRESET);
      return ends;
    });
    queue_.fail_receives(space, source(peer), {FI_ECONNRESET, "lost"});
  }

  void compare() {
    std::vector<Outcome> outcomes;
    while (!completions_.empty()) {
      if (completions_.readable() == 0) {
        const FailedCompletion failure = completions_.pop_failure();
        outcomes.emplace_back(reinterpret_cast<uint64_t>(failure.completion.entry.op_context),
                              -failure.cause.code());
        continue;
      }
      fi_cq_tagged_entry entry{};
      completions_.pop(1, [&](const Completion& completion) { entry = completion.entry; });
      if (entry.buf != nullptr) RC_ASSERT(*static_cast<uint64_t*>(entry.buf) == entry.data);
      outcomes.emplace_back(reinterpret_cast<uint64_t>(entry.op_context), entry.data);
    }
    RC_ASSERT(outcomes == expected_);
    expected_.clear();
    RC_ASSERT(queue_.receives_in_use() == posted_.size());
    RC_ASSERT(rx_.budget.spent() ==
              (waiting_.size() + claims_.size()) * (wire::kMessageCost + sizeof(uint64_t)));
  }

 private:
  struct Message {
    uint64_t number;
    Space space;
    PeerId sender;
    uint64_t tag;
  };
  struct Wish {
    [[nodiscard]] bool accepts(const Message& message) const {
      return space == message.space && (selector.tag | selector.ignore) == (message.tag | selector.ignore) &&
             (selector.source == kAnyPeer || selector.source == message.sender);
    }

    uint64_t context;
    Space space;
    Selector selector;
  };

  static OpContext op_context(uint64_t context, uint64_t flags = 0) {
    return {reinterpret_cast<void*>(context), flags};
  }
  Buffer buffer_for(uint64_t context) { return {&buffers_[context], sizeof(uint64_t)}; }
  std::list<Message>::iterator find(Space space, const Selector& selector) {
    return std::find_if(waiting_.begin(), waiting_.end(), [&](const Message& message) {
      return Wish{0, space, selector}.accepts(message);
    });
  }

  RegionTable regions_;
  CompletionQueue completions_;
  MatchQueue queue_{kCoreLog};
  Endpoint endpoint_{{.incarnation = 1}, regions_, kCoreLog};
  RxContext& rx_ = endpoint_.rx;
  std::vector<Ref<Peer>> peers_;
  std::map<uint64_t, uint64_t> buffers_;

  uint64_t numbers_ = 0;
  std::list<Wish> posted_;
  std::list<Message> waiting_;
  std::deque<Outcome> claims_;
  std::vector<Outcome> expected_;
};

// Each command is a run of like steps, so that either queue grows deep and then drains.
void check(std::span<const uint64_t> commands, uint64_t tags, uint64_t masks, size_t longest_run) {
  Pair pair;
  for (uint64_t bits : commands) {
    const auto roll = [&](uint64_t sides) {
      bits = bits * 6364136223846793005 + 1442695040888963407;
      return (bits >> 33) % sides;
    };
    const uint64_t command = roll(12);
    for (size_t steps = 1 + roll(longest_run); steps > 0; --steps) {
      const Space space = roll(8) == 0 ? Space::kPlain : Space::kTagged;
      // Both ends of the word, since the index hashes them differently.
      const uint64_t tag = std::rotr(roll(tags), 2);
      const Selector selector{pair.source(roll(5)), tag,
                              roll(50) == 0 ? UINT64_MAX : std::rotr(roll(masks), 2)};
      if (command < 4) {
        pair.post(space, selector, roll(2) == 0);
      } else if (command < 8) {
        pair.deliver(space, roll(3), tag, static_cast<int>(roll(3)));
      } else if (command == 8) {
        pair.peek(space, selector, std::array<uint64_t, 3>{0, FI_CLAIM, FI_DISCARD}[roll(3)]);
      } else if (command == 9) {
        pair.claim();
      } else if (command == 10) {
        pair.cancel(roll(1000));
      } else if (steps == 1) {
        pair.lose(space, roll(3));
      }
      pair.compare();
    }
  }
}

RC_GTEST_PROP(Matching, AgreesWithAListWhenShallow, (const std::vector<uint64_t>& commands)) {
  check(commands, 4, 4, 2);
}

RC_GTEST_PROP(Matching, AgreesWithAListWhenOneKeyIsDeep, (const std::vector<uint64_t>& commands)) {
  check(commands, 3, 1, 40);
}

// More keys than a new table has buckets.
RC_GTEST_PROP(Matching, AgreesWithAListWhenTablesGrow, (const std::vector<uint64_t>& commands)) {
  check(commands, 600, 2, 40);
}

// Deeper than the smallest log, which therefore fills and shrinks.
RC_GTEST_PROP(Matching, AgreesWithAListWhenLogsAreRenewed, (const std::vector<uint64_t>& commands)) {
  check(std::span(commands).first(std::min<size_t>(commands.size(), 12)), 2000, 16, 400);
}

// More shapes than there are indexes.
RC_GTEST_PROP(Matching, AgreesWithAListWhenShapesShareIndexes, (const std::vector<uint64_t>& commands)) {
  check(commands, 128, 32, 30);
}

}  // namespace
}  // namespace weft::matching_test
