#pragma once

#include <optional>
#include <unordered_map>

#include "engine/rx/unexpected.h"

namespace weft {

class MatchQueue;

// A peer that has been told to keep its messages, since the program waits for none.
class KeepingSender : public Listed<MatchQueue> {
 public:
  [[nodiscard]] virtual PeerId id() const = 0;
  virtual void on_wanted() noexcept = 0;

 protected:
  ~KeepingSender() = default;
};

// Pairs receives with the messages of one receive context, or of several that share it.
class MatchQueue {
 public:
  // Enough for the smallest protocol messages.
  static constexpr size_t kDefaultMultiMinimum = 64;

  explicit MatchQueue(const Log& log) : sinks(log) {}
  ~MatchQueue();

  void attach(RxContext& rx);
  // Drops the messages that came through `rx`.
  void detach(RxContext& rx) noexcept;
  // Null if none is attached.
  RxContext* any_context() { return contexts_.empty() ? nullptr : &contexts_.front(); }
  // Posted, or matched and waiting for their data.
  [[nodiscard]] size_t receives_in_use() const { return receives_.taken(); }

  // post() and deliver() each have a quick form for the usual case, which makes no call. If that returns
  // false it has done nothing.
  [[gnu::always_inline]] bool try_post(Space space, const Selector& selector, const Buffer& buffer,
                                       const OpContext& op_context) noexcept {
    Queues& queues = queues_of(space);
    if (!queues.waiting.empty() || (op_context.flags & FI_MULTI_RECV) != 0 || !receives_.has_spare() ||
        posts_are_watched_) [[unlikely]]
      return false;
    if (const CompletionQueue* queue = usual_sinks_->bound().queue;
        queue != nullptr && queue->room() <= receives_.taken()) [[unlikely]]
      return false;
    queues.posted.push(receives_.make(selector, buffer, op_context));
    return true;
  }
  void post(Space space, const Selector& selector, const Buffer& buffer, const OpContext& op_context);
  // FI_PEEK, perhaps with FI_CLAIM or FI_DISCARD.
  void peek(Space space, const Selector& selector, const OpContext& op_context);
  // FI_CLAIM without FI_PEEK, perhaps with FI_DISCARD. The context alone finds the message.
  void claim(const Buffer& buffer, const OpContext& op_context);
  // Returns whether a receive with that context was still waiting.
  bool cancel(void* context) noexcept;
  // Ends the waiting receives of `space` that are directed at `source`, or all of them for kAnyPeer.
  void fail_receives(Space space, PeerId source, const Failure& cause) noexcept;
  // Whether any waiting receive is directed at `source`, or with kAnyPeer, at nobody.
  bool awaits(PeerId source) noexcept;
  // Tells `sender` once, when a receive or a peek that would accept a message of its has found none.
  void tell_when_wanted(KeepingSender& sender) noexcept;
  // No message will come again. Ends every receive that finds none here, now and from now on.
  void expect_no_more(const Failure& cause) noexcept;
  void drop_receives(Space space, const Observer& observer) noexcept;
  bool has_message(Space space, const Selector& selector) {
    return queues_of(space).waiting.find(selector) != nullptr;
  }

  template <Reach kReach>
  [[gnu::always_inline]] bool try_deliver(QuickSink sink, PeerId sender, const Envelope& envelope,
                                          Bytes payload) noexcept {
    Queues& queues = queues_of(envelope.space);
    Receive* receive = queues.posted.template find_within<kReach>(sender, envelope.tag);
    if (receive == nullptr || payload.size() > receive->buffer.first_piece().size() || !sink.suits(*receive))
      return false;
    if (receive->multi) __builtin_unreachable();  // such a one does not suit; spares take() the question
    auto* const data = static_cast<std::byte*>(receive->buffer.data());
    void* const context = receive->op_context.context;
    queues.posted.take(*receive);
    sink.queue->push_quietly({{context, envelope.flags, payload.size(), data, envelope.data, envelope.tag}});
    copy_bytes(data, payload);
    return true;
  }
  // An eager message. Returns whether it found a receive.
  bool deliver(RxContext& rx, Peer& peer, const Envelope& envelope, Bytes payload);
  // A message whose data is yet to come. It is told when it has its receive, now or later.
  void match_or_keep(RxContext& rx, Peer& peer, const Envelope& envelope, SplitMessage& split);
  // Forgets such a message if its data will never come, unless the program has claimed it.
  void withdraw(Unexpected& message) noexcept;

  // Each receive that waits, and each message.
  template <class OnReceive, class OnMessage>
  void inspect(OnReceive on_receive, OnMessage on_message) {
    for (size_t space = 0; space < kSpaces; ++space) {
      spaces_[space].posted.visit(
          [&](const Receive& receive) { return on_receive(Space(space), receive), true; });
      spaces_[space].waiting.visit([&](const Unexpected& message) { on_message(message); });
    }
  }

  // A program that waits in a probe has no receive posted, and only keeps peeking.
  struct MissedPeek {
    Space space;
    Selector selector;
    // Of the first and the latest in a row that looked for the same.
    PostTime first;
    PostTime latest;
  };
  // Empty if the latest peek has found its message.
  [[nodiscard]] const std::optional<MissedPeek>& missed_peek() const { return missed_peek_; }

  // Where a receive that ends without a message is reported.
  const CompletionSinks& own_sinks() {
    return sinks.bound().queue != nullptr || contexts_.empty() ? sinks : contexts_.front().sinks;
  }

  // Whether it is a shared receive context.
  bool shared = false;
  // FI_OPT_MIN_MULTI_RECV.
  size_t multi_minimum = kDefaultMultiMinimum;
  // A shared queue's own sinks, for receives that end without a message. If it has no completion queue,
  // those of a context serve.
  CompletionSinks sinks;

 private:
  struct Queues {
    PostedReceives<Receive, Pooled<Receive>> posted;
    WaitingMessages<Unexpected, Unexpected::Pointer> waiting;
  };

  Queues& queues_of(Space space) { return spaces_[static_cast<size_t>(space)]; }

  static Receive* oldest_directed_at(Queues& queues, PeerId source) noexcept;
  Pooled<Receive> match(Queues& queues, RxContext& rx, const Peer& peer, const Envelope& envelope);
  Pooled<Receive> cut_slice(Queues& queues, Receive& whole, RxContext& rx, size_t size);
  void note_wanted(PeerId source) noexcept;
  void post_multi(Queues& queues, Pooled<Receive> receive);
  // With no receive, the message is discarded.
  static void hand_over(Unexpected::Pointer message, Pooled<Receive> receive) noexcept;

  Pool<Receive> receives_;
  // That of the first context, where most receives will complete.
  const CompletionSinks* usual_sinks_ = &sinks;
  List<RxContext> contexts_;
  std::array<Queues, kSpaces> spaces_;
  std::unordered_map<void*, Unexpected::Pointer> claimed_;
  std::optional<MissedPeek> missed_peek_;
  std::optional<Failure> end_;
  List<KeepingSender, MatchQueue> keeping_;
  // Set while `end_` or `keeping_` must hear of each post.
  bool posts_are_watched_ = false;
};

}  // namespace weft
