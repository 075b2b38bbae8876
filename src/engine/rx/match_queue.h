#pragma once

#include <optional>
#include <unordered_map>

#include "engine/rx/rx_context.h"

namespace weft {

// Pairs receives with the messages of one inbox, or of several that share it.
class ReceiveQueue {
 public:
  // Enough for the smallest protocol messages.
  static constexpr size_t kDefaultMultiMinimum = 64;

  explicit ReceiveQueue(const Log& log) : reporter(log) {}
  ~ReceiveQueue();

  void attach(Inbox& inbox);
  // Drops the messages that came through `inbox`.
  void detach(Inbox& inbox) noexcept;
  // Null if none is attached.
  Inbox* any_inbox() { return inboxes_.empty() ? nullptr : &inboxes_.front(); }
  // Posted, or matched and waiting for their data.
  [[nodiscard]] size_t receives_in_use() const { return receives_.taken(); }

  // post() and deliver() each have a quick form for the usual case, which makes no call. If that returns
  // false it has done nothing.
  [[gnu::always_inline]] bool try_post(Space space, const Selector& selector, const Buffer& buffer,
                                       const Terms& terms) noexcept {
    Lane& lane = lane_of(space);
    if (!lane.waiting.empty() || (terms.flags & FI_MULTI_RECV) != 0 || !receives_.has_spare() || end_)
      return false;
    if (const CompletionQueue* queue = usual_reporter_->queue;
        queue != nullptr && !queue->has_room(receives_.taken() + 1))
      return false;
    lane.posted.push(receives_.make(selector, buffer, terms));
    return true;
  }
  void post(Space space, const Selector& selector, const Buffer& buffer, const Terms& terms);
  // FI_PEEK, perhaps with FI_CLAIM or FI_DISCARD.
  void peek(Space space, const Selector& selector, const Terms& terms);
  // FI_CLAIM without FI_PEEK, perhaps with FI_DISCARD. The context alone finds the message.
  void claim(const Buffer& buffer, const Terms& terms);
  // Returns whether a receive with that context was still waiting.
  bool cancel(void* context) noexcept;
  // Ends the waiting receives of `space` that are directed at `source`, or all of them for kAnyPeer.
  void fail_receives(Space space, PeerId source, const Failure& cause) noexcept;
  // No message will come again. Ends every receive that finds none here, now and from now on.
  void expect_no_more(const Failure& cause) noexcept;
  void drop_receives(Space space, const Observer& observer) noexcept;
  bool has_message(Space space, const Selector& selector) {
    return lane_of(space).waiting.find(selector) != nullptr;
  }

  template <Reach kReach>
  [[gnu::always_inline]] bool try_deliver(PlainSink sink, PeerId sender, const Envelope& envelope,
                                          Bytes payload) noexcept {
    Lane& lane = lane_of(envelope.space);
    Receive* receive = lane.posted.template find_within<kReach>(sender, envelope.tag);
    if (receive == nullptr || payload.size() > receive->buffer.first_piece().size() || !sink.suits(*receive))
      return false;
    auto* const data = static_cast<std::byte*>(receive->buffer.data());
    void* const context = receive->terms.context;
    lane.posted.take(*receive);
    sink.queue->push_quietly({{context, envelope.flags, payload.size(), data, envelope.data, envelope.tag}});
    copy_bytes(data, payload);
    return true;
  }
  // A message with all its data. Returns whether it found a receive.
  bool deliver(Inbox& inbox, Peer& peer, const Envelope& envelope, Bytes payload);
  // A message whose data is yet to come.
  void announce(MessageArrival& arrival);
  // Forgets an announced message whose data will never come, unless the program has claimed it.
  void withdraw(Unexpected& message) noexcept;

  // Each receive that waits, and each message.
  template <class OnReceive, class OnMessage>
  void inspect(OnReceive on_receive, OnMessage on_message) {
    for (size_t space = 0; space < kSpaces; ++space) {
      lanes_[space].posted.visit(
          [&](const Receive& receive) { return on_receive(Space(space), receive), true; });
      lanes_[space].waiting.visit([&](const Unexpected& message) { on_message(message); });
    }
  }

  // Where a receive that ends without a message is reported.
  const Reporter& own_reporter() {
    return reporter.queue != nullptr || inboxes_.empty() ? reporter : inboxes_.front().reporter;
  }

  // Whether it is a shared receive context.
  bool shared = false;
  // FI_OPT_MIN_MULTI_RECV.
  size_t multi_minimum = kDefaultMultiMinimum;
  // A shared queue's own sinks, for receives that end without a message. If it has no completion queue,
  // those of an inbox serve.
  Reporter reporter;

 private:
  struct Lane {
    PostedReceives<Receive, Pooled<Receive>> posted;
    WaitingMessages<Unexpected, Unexpected::Pointer> waiting;
  };

  Lane& lane_of(Space space) { return lanes_[static_cast<size_t>(space)]; }

  Pooled<Receive> match(Lane& lane, Inbox& inbox, const Peer& peer, const Envelope& envelope);
  Pooled<Receive> cut_slice(Lane& lane, Receive& whole, Inbox& inbox, size_t size);
  void post_multi(Lane& lane, Pooled<Receive> receive);
  // With no receive, the message is discarded.
  static void hand_over(Unexpected::Pointer message, Pooled<Receive> receive) noexcept;

  Pool<Receive> receives_;
  // That of the first inbox, where most receives will complete.
  const Reporter* usual_reporter_ = &reporter;
  List<Inbox> inboxes_;
  std::array<Lane, kSpaces> lanes_;
  std::unordered_map<void*, Unexpected::Pointer> claimed_;
  std::optional<Failure> end_;
};

}  // namespace weft
