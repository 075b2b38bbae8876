#include "engine/rx/match_queue.h"

#include "engine/rx/rendezvous.h"

namespace weft {

Unexpected::Pointer Unexpected::make(RxContext& inbox, Peer& peer, const Envelope& envelope, Bytes payload) {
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

MatchQueue::~MatchQueue() {
  while (RxContext* inbox = any_inbox()) detach(*inbox);
}

void MatchQueue::attach(RxContext& inbox) {
  if (inbox.queue != nullptr) inbox.queue->detach(inbox);
  inboxes_.push_back(inbox);
  inbox.queue = this;
  usual_sinks_ = &inboxes_.front().sinks;
}

void MatchQueue::detach(RxContext& inbox) noexcept {
  for (Queues& queues : spaces_) {
    queues.waiting.visit([&](Unexpected& message) {
      if (message.inbox == &inbox) queues.waiting.take(message);
    });
  }
  std::erase_if(claimed_, [&](const auto& claim) { return claim.second->inbox == &inbox; });
  inbox.unlink();
  inbox.queue = nullptr;
  usual_sinks_ = inboxes_.empty() ? &sinks : &inboxes_.front().sinks;
}

Pooled<Receive> MatchQueue::match(Queues& queues, RxContext& inbox, const Peer& peer,
                                  const Envelope& envelope) {
  while (Receive* receive = queues.posted.find(peer.id, envelope.tag)) {
    if (!receive->multi) return queues.posted.take(*receive);
    if (Pooled<Receive> slice = cut_slice(queues, *receive, inbox, envelope.bytes())) return slice;
  }
  return nullptr;
}

bool MatchQueue::deliver(RxContext& inbox, Peer& peer, const Envelope& envelope, Bytes payload) {
  Queues& queues = queues_of(envelope.space);
  const Pooled<Receive> receive = match(queues, inbox, peer, envelope);
  if (!receive) {
    queues.waiting.push(Unexpected::make(inbox, peer, envelope, payload));
    return false;
  }
  receive->buffer.write(0, payload);
  inbox.complete(*receive, peer, envelope);
  return true;
}

void MatchQueue::announce(RendezvousReceive& arrival) {
  Queues& queues = queues_of(arrival.envelope().space);
  if (Pooled<Receive> receive = match(queues, arrival.inbox(), arrival.peer(), arrival.envelope())) {
    return arrival.match(std::move(receive));
  }
  Unexpected::Pointer message = Unexpected::make(arrival.inbox(), arrival.peer(), arrival.envelope(), {});
  message->arrival = &arrival;
  arrival.set_waiting(message.get());
  queues.waiting.push(std::move(message));
}

void MatchQueue::withdraw(Unexpected& message) noexcept {
  if (message.is_linked()) queues_of(message.envelope.space).waiting.take(message);
}

void MatchQueue::hand_over(Unexpected::Pointer message, Pooled<Receive> receive) noexcept {
  if (const Ref<RendezvousReceive> arrival = message->arrival) {
    message.reset();
    arrival->match(std::move(receive));
  } else if (receive) {
    receive->buffer.write(0, message->payload());
    message->inbox->complete(*receive, *message->peer, message->envelope);
  }
}

// Null if the buffer had to be released instead: cutting a message short while a fresh buffer may be
// waiting behind this one would lose data for no reason.
Pooled<Receive> MatchQueue::cut_slice(Queues& queues, Receive& whole, RxContext& inbox, size_t size) {
  const size_t room = whole.buffer.size();
  if (size > room && whole.multi->used) {
    const Pooled<Receive> spent = queues.posted.take(whole);
    if (spent->releases_buffer()) {
      inbox.sinks.succeed({whole.op_context.context, FI_COMPLETION | kUncounted}, kMessages,
                          {{whole.op_context.context, FI_MULTI_RECV}}, 0);
    }
    return nullptr;
  }
  if (size >= room || room - size < whole.multi->minimum) return queues.posted.take(whole);

  auto* const start = static_cast<std::byte*>(whole.buffer.data());
  Pooled<Receive> slice = receives_.make(whole.selector, Buffer(start, size), whole.op_context);
  slice->multi = whole.multi;
  whole.multi->used = true;
  whole.buffer = Buffer(start + size, room - size);
  return slice;
}

void MatchQueue::post(Space space, const Selector& selector, const Buffer& buffer,
                      const OpContext& op_context) {
  Queues& queues = queues_of(space);
  usual_sinks_->reserve(receives_.taken() + 1);
  Pooled<Receive> receive = receives_.make(selector, buffer, op_context);
  if ((op_context.flags & FI_MULTI_RECV) != 0) {
    post_multi(queues, std::move(receive));
  } else if (Unexpected* message = queues.waiting.find(selector)) {
    hand_over(queues.waiting.take(*message), std::move(receive));
  } else {
    queues.posted.push(std::move(receive));
  }
  if (end_) fail_receives(space, kAnyPeer, *end_);
}

void MatchQueue::post_multi(Queues& queues, Pooled<Receive> receive) {
  const Selector selector = receive->selector;
  if (!receive->buffer.contiguous()) fail(FI_EINVAL, "a multi-receive buffer must be a single piece");
  receive->multi = new MultiReceive(multi_minimum);
  Receive& whole = *receive;
  queues.posted.push(std::move(receive));
  while (Unexpected* message = queues.waiting.find(selector)) {
    Pooled<Receive> slice;
    try {
      slice = cut_slice(queues, whole, *message->inbox, message->envelope.bytes());
    } catch (const std::bad_alloc&) {
      slice = queues.posted.take(whole);  // the rest of the buffer goes to this message
    }
    if (!slice) return;
    const bool used_up = slice.get() == &whole;
    hand_over(queues.waiting.take(*message), std::move(slice));
    if (used_up) return;
  }
}

void MatchQueue::peek(Space space, const Selector& selector, const OpContext& op_context) {
  Queues& queues = queues_of(space);
  own_sinks().reserve(receives_.taken() + 1);
  Unexpected* message = queues.waiting.find(selector);
  if (message == nullptr) {
    return own_sinks().fail(
        {op_context.context, kUncounted}, kMessages,
        {.completion = {{op_context.context, Envelope::flags_of(space), 0, nullptr, 0, selector.tag}},
         .cause = {FI_ENOMSG, "no matching message has arrived"}});
  }
  const bool discards = (op_context.flags & FI_DISCARD) != 0;
  if ((op_context.flags & FI_CLAIM) != 0 && !discards) {
    const auto [claim, fresh] = claimed_.try_emplace(op_context.context);
    if (!fresh) fail(FI_EINVAL, "this context has already claimed a message");
    claim->second = queues.waiting.take(*message);
  }
  message->inbox->describe(op_context, *message->peer, message->envelope);
  if (discards) hand_over(queues.waiting.take(*message), nullptr);
}

void MatchQueue::claim(const Buffer& buffer, const OpContext& op_context) {
  const auto claim = claimed_.find(op_context.context);
  if (claim == claimed_.end()) fail(FI_EINVAL, "no message was claimed with this context");
  own_sinks().reserve(receives_.taken() + 1);
  Pooled<Receive> receive;
  if ((op_context.flags & FI_DISCARD) == 0) receive = receives_.make(Selector{}, buffer, op_context);
  Unexpected::Pointer message = std::move(claimed_.extract(claim).mapped());
  if (!receive) message->inbox->describe(op_context, *message->peer, message->envelope);
  hand_over(std::move(message), std::move(receive));
}

bool MatchQueue::cancel(void* context) noexcept {
  bool found = false;
  for (const Space space : {Space::kTagged, Space::kPlain}) {
    Queues& queues = queues_of(space);
    queues.posted.visit([&](Receive& receive) {
      found = receive.op_context.context == context;
      if (found)
        fail_receive(own_sinks(), *queues.posted.take(receive), space,
                     {FI_ECANCELED, "the receive was cancelled"});
      return !found;
    });
    if (found) break;
  }
  return found;
}

void MatchQueue::drop_receives(Space space, const Observer& observer) noexcept {
  Queues& queues = queues_of(space);
  queues.posted.visit([&](Receive& receive) {
    if (receive.op_context.observer == &observer) queues.posted.take(receive);
    return true;
  });
}

void MatchQueue::expect_no_more(const Failure& cause) noexcept {
  end_ = cause;
  for (const Space space : {Space::kPlain, Space::kTagged}) fail_receives(space, kAnyPeer, cause);
}

void MatchQueue::fail_receives(Space space, PeerId source, const Failure& cause) noexcept {
  Queues& queues = queues_of(space);
  queues.posted.visit([&](Receive& receive) {
    if (source == kAnyPeer || receive.selector.source == source) {
      fail_receive(own_sinks(), *queues.posted.take(receive), space, cause);
    }
    return true;
  });
}

}  // namespace weft
