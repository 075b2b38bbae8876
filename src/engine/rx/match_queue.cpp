#include "engine/rx/match_queue.h"

#include "engine/rx/rendezvous.h"

namespace weft {

Unexpected::Pointer Unexpected::make(Inbox& inbox, Peer& peer, const Envelope& envelope, Bytes payload) {
  void* storage = operator new(sizeof(Unexpected) + payload.size());
  Pointer message(new (storage) Unexpected{{}, &inbox, &peer, envelope, nullptr});
  copy_bytes(static_cast<std::byte*>(storage) + sizeof(Unexpected), payload);
  inbox.budget.spend(Budget::kOverhead + payload.size());
  return message;
}

void Unexpected::Release::operator()(Unexpected* message) const noexcept {
  message->inbox->budget.refund(Budget::kOverhead + message->payload().size());
  if (message->arrival) message->arrival->set_waiting(nullptr);
  message->~Unexpected();
  operator delete(message);
}

ReceiveQueue::~ReceiveQueue() {
  while (Inbox* inbox = any_inbox()) detach(*inbox);
}

void ReceiveQueue::attach(Inbox& inbox) {
  if (inbox.queue != nullptr) inbox.queue->detach(inbox);
  inboxes_.push_back(inbox);
  inbox.queue = this;
  usual_reporter_ = &inboxes_.front().reporter;
}

void ReceiveQueue::detach(Inbox& inbox) noexcept {
  for (Lane& lane : lanes_) {
    lane.waiting.visit([&](Unexpected& message) {
      if (message.inbox == &inbox) lane.waiting.take(message);
    });
  }
  std::erase_if(claimed_, [&](const auto& claim) { return claim.second->inbox == &inbox; });
  inbox.unlink();
  inbox.queue = nullptr;
  usual_reporter_ = inboxes_.empty() ? &reporter : &inboxes_.front().reporter;
}

Pooled<Receive> ReceiveQueue::match(Lane& lane, Inbox& inbox, const Peer& peer, const Envelope& envelope) {
  while (Receive* receive = lane.posted.find(peer.id, envelope.tag)) {
    if (!receive->multi) return lane.posted.take(*receive);
    if (Pooled<Receive> slice = cut_slice(lane, *receive, inbox, envelope.bytes())) return slice;
  }
  return nullptr;
}

bool ReceiveQueue::deliver(Inbox& inbox, Peer& peer, const Envelope& envelope, Bytes payload) {
  Lane& lane = lane_of(envelope.space);
  const Pooled<Receive> receive = match(lane, inbox, peer, envelope);
  if (!receive) {
    lane.waiting.push(Unexpected::make(inbox, peer, envelope, payload));
    return false;
  }
  receive->buffer.write(0, payload);
  inbox.complete(*receive, peer, envelope);
  return true;
}

void ReceiveQueue::announce(MessageArrival& arrival) {
  Lane& lane = lane_of(arrival.envelope().space);
  if (Pooled<Receive> receive = match(lane, arrival.inbox(), arrival.peer(), arrival.envelope())) {
    return arrival.match(std::move(receive));
  }
  Unexpected::Pointer message = Unexpected::make(arrival.inbox(), arrival.peer(), arrival.envelope(), {});
  message->arrival = &arrival;
  arrival.set_waiting(message.get());
  lane.waiting.push(std::move(message));
}

void ReceiveQueue::withdraw(Unexpected& message) noexcept {
  if (message.is_linked()) lane_of(message.envelope.space).waiting.take(message);
}

void ReceiveQueue::hand_over(Unexpected::Pointer message, Pooled<Receive> receive) noexcept {
  if (const Ref<MessageArrival> arrival = message->arrival) {
    message.reset();
    arrival->match(std::move(receive));
  } else if (receive) {
    receive->buffer.write(0, message->payload());
    message->inbox->complete(*receive, *message->peer, message->envelope);
  }
}

// Null if the buffer had to be released instead: cutting a message short while a fresh buffer may be
// waiting behind this one would lose data for no reason.
Pooled<Receive> ReceiveQueue::cut_slice(Lane& lane, Receive& whole, Inbox& inbox, size_t size) {
  const size_t room = whole.buffer.size();
  if (size > room && whole.multi->used) {
    const Pooled<Receive> spent = lane.posted.take(whole);
    if (spent->releases_buffer()) {
      inbox.reporter.succeed({whole.terms.context, FI_COMPLETION | kUncounted}, kMessages,
                             {{whole.terms.context, FI_MULTI_RECV}}, 0);
    }
    return nullptr;
  }
  if (size >= room || room - size < whole.multi->minimum) return lane.posted.take(whole);

  auto* const start = static_cast<std::byte*>(whole.buffer.data());
  Pooled<Receive> slice = receives_.make(whole.selector, Buffer(start, size), whole.terms);
  slice->multi = whole.multi;
  whole.multi->used = true;
  whole.buffer = Buffer(start + size, room - size);
  return slice;
}

void ReceiveQueue::post(Space space, const Selector& selector, const Buffer& buffer, const Terms& terms) {
  Lane& lane = lane_of(space);
  usual_reporter_->reserve(receives_.taken() + 1);
  Pooled<Receive> receive = receives_.make(selector, buffer, terms);
  if ((terms.flags & FI_MULTI_RECV) != 0) {
    post_multi(lane, std::move(receive));
  } else if (Unexpected* message = lane.waiting.find(selector)) {
    hand_over(lane.waiting.take(*message), std::move(receive));
  } else {
    lane.posted.push(std::move(receive));
  }
  if (end_) fail_receives(space, kAnyPeer, *end_);
}

void ReceiveQueue::post_multi(Lane& lane, Pooled<Receive> receive) {
  const Selector selector = receive->selector;
  if (!receive->buffer.contiguous()) fail(FI_EINVAL, "a multi-receive buffer must be a single piece");
  receive->multi = new MultiReceive(multi_minimum);
  Receive& whole = *receive;
  lane.posted.push(std::move(receive));
  while (Unexpected* message = lane.waiting.find(selector)) {
    Pooled<Receive> slice;
    try {
      slice = cut_slice(lane, whole, *message->inbox, message->envelope.bytes());
    } catch (const std::bad_alloc&) {
      slice = lane.posted.take(whole);  // the rest of the buffer goes to this message
    }
    if (!slice) return;
    const bool used_up = slice.get() == &whole;
    hand_over(lane.waiting.take(*message), std::move(slice));
    if (used_up) return;
  }
}

void ReceiveQueue::peek(Space space, const Selector& selector, const Terms& terms) {
  Lane& lane = lane_of(space);
  own_reporter().reserve(receives_.taken() + 1);
  Unexpected* message = lane.waiting.find(selector);
  if (message == nullptr) {
    return own_reporter().fail(
        {terms.context, kUncounted}, kMessages,
        {.completion = {{terms.context, Envelope::flags_of(space), 0, nullptr, 0, selector.tag}},
         .cause = {FI_ENOMSG, "no matching message has arrived"}});
  }
  const bool discards = (terms.flags & FI_DISCARD) != 0;
  if ((terms.flags & FI_CLAIM) != 0 && !discards) {
    const auto [claim, fresh] = claimed_.try_emplace(terms.context);
    if (!fresh) fail(FI_EINVAL, "this context has already claimed a message");
    claim->second = lane.waiting.take(*message);
  }
  message->inbox->describe(terms, *message->peer, message->envelope);
  if (discards) hand_over(lane.waiting.take(*message), nullptr);
}

void ReceiveQueue::claim(const Buffer& buffer, const Terms& terms) {
  const auto claim = claimed_.find(terms.context);
  if (claim == claimed_.end()) fail(FI_EINVAL, "no message was claimed with this context");
  own_reporter().reserve(receives_.taken() + 1);
  Pooled<Receive> receive;
  if ((terms.flags & FI_DISCARD) == 0) receive = receives_.make(Selector{}, buffer, terms);
  Unexpected::Pointer message = std::move(claimed_.extract(claim).mapped());
  if (!receive) message->inbox->describe(terms, *message->peer, message->envelope);
  hand_over(std::move(message), std::move(receive));
}

bool ReceiveQueue::cancel(void* context) noexcept {
  bool found = false;
  for (const Space space : {Space::kTagged, Space::kPlain}) {
    Lane& lane = lane_of(space);
    lane.posted.visit([&](Receive& receive) {
      found = receive.terms.context == context;
      if (found)
        fail_receive(own_reporter(), *lane.posted.take(receive), space,
                     {FI_ECANCELED, "the receive was cancelled"});
      return !found;
    });
    if (found) break;
  }
  return found;
}

void ReceiveQueue::drop_receives(Space space, const Observer& observer) noexcept {
  Lane& lane = lane_of(space);
  lane.posted.visit([&](Receive& receive) {
    if (receive.terms.observer == &observer) lane.posted.take(receive);
    return true;
  });
}

void ReceiveQueue::expect_no_more(const Failure& cause) noexcept {
  end_ = cause;
  for (const Space space : {Space::kPlain, Space::kTagged}) fail_receives(space, kAnyPeer, cause);
}

void ReceiveQueue::fail_receives(Space space, PeerId source, const Failure& cause) noexcept {
  Lane& lane = lane_of(space);
  lane.posted.visit([&](Receive& receive) {
    if (source == kAnyPeer || receive.selector.source == source) {
      fail_receive(own_reporter(), *lane.posted.take(receive), space, cause);
    }
    return true;
  });
}

}  // namespace weft
