// Endpoints with several transmit and receive contexts.
#include <atomic>
#include <thread>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr int kContexts = 3;
constexpr int kContextBits = 2;

// A scalable endpoint beside the node's own. The two contexts of each index have a queue to themselves.
struct Scalable {
  explicit Scalable(Node& node, int transmit_contexts = kContexts, int receive_contexts = kContexts) {
    const fi_domain_attr& limits = *node.info->domain_attr;
    REQUIRE(limits.max_ep_tx_ctx >= kContexts && limits.max_ep_rx_ctx >= kContexts);
    endpoint = node.open_scalable_endpoint(node.av, transmit_contexts, receive_contexts);
    for (int i = 0; i < std::max(transmit_contexts, receive_contexts); ++i) {
      fid_cq* queue = queues.emplace_back(node.open_cq());
      if (i < transmit_contexts) senders.push_back(node.open_context(endpoint, FI_TRANSMIT, i, queue));
      if (i < receive_contexts) receivers.push_back(node.open_context(endpoint, FI_RECV, i, queue));
    }
    node.enable(endpoint);
    peer = node.introduce(endpoint, node.av).at(Node::peer_rank());
  }

  static Setup setup() { return {.av = {.rx_ctx_bits = kContextBits}}; }
  [[nodiscard]] fi_addr_t peer_context(int index) const { return fi_rx_addr(peer, index, kContextBits); }
  [[nodiscard]] Remote through(int index, Remote place) const {
    return {peer_context(index), place.addr, place.key};
  }

  fid_ep* endpoint = nullptr;
  std::vector<fid_cq*> queues;
  std::vector<fid_ep*> senders;
  std::vector<fid_ep*> receivers;
  fi_addr_t peer = FI_ADDR_UNSPEC;
};

MESSAGE_SCENARIO(scalable_endpoint) {
  Node node({.caps = FI_NAMED_RX_CTX | FI_SOURCE}, Scalable::setup());
  const Scalable scalable(node);
  CHECK_RETURNS(fi_close(&scalable.endpoint->fid), -FI_EBUSY);
  for (int shift = 0; shift < kContexts; ++shift) {
    const size_t size = kTypicalSizes.at(shift + 1);
    std::vector<Op*> sends;
    for (int from = 0; from < kContexts; ++from) {
      const int to = (from + shift) % kContexts;
      sends.push_back(node.send(node.filled(size, to),
                                {.peer = scalable.peer_context(to), .ep = scalable.senders.at(from)}));
    }
    for (int at = kContexts - 1; at >= 0; --at) {
      const Completion done = node.recv_pattern(size, at, {.ep = scalable.receivers.at(at)});
      CHECK_EQ(done.queue, scalable.queues.at(at));
      CHECK_EQ(done.source, scalable.peer);
    }
    for (int from = 0; from < kContexts; ++from) CHECK_EQ(await(sends[from]).queue, scalable.queues.at(from));
    meet();
  }
}

SCENARIO(contexts, scalable_rma) {
  Node node({.caps = FI_RMA | FI_NAMED_RX_CTX, .cq_data = 4, .mr_mode = kHandledMrModes & ~FI_MR_ENDPOINT},
            Scalable::setup());
  const Scalable scalable(node);
  const Window window = node.window(kContexts * kKiB);
  for (int i = 0; i < kContexts; ++i) {
    const Buffer out = node.filled(kKiB, i);
    const Remote to = window.remote + i * kKiB;
    Op* op = new_op();
    POST(fi_writedata(scalable.senders.at(kContexts - 1 - i), out.data, out.size, out.desc, i,
                      scalable.peer_context(i), to.addr, to.key, op));
    await(op);
  }
  for (int i = 0; i < kContexts; ++i) {
    const Completion event = await(unsolicited());
    CHECK_EQ(event.queue, scalable.queues.at(event.data));
    window.local.slice(event.data * kKiB, kKiB).expect(event.data);
  }
}

// A scalable endpoint whose contexts the scenario opens itself.
fid_ep* without_contexts(Node& node) {
  REQUIRE(node.info->domain_attr->max_ep_tx_ctx >= kContexts);
  return node.open_scalable_endpoint(node.av, kContexts, kContexts);
}

SCENARIO(contexts, report_what_they_inherit, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_MULTI_RECV | FI_NAMED_RX_CTX}, Scalable::setup());
  fid_ep* endpoint = without_contexts(node);
  size_t minimum = 4321;
  size_t size = sizeof minimum;
  CHECK_OK(fi_setopt(&endpoint->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, size));

  fid_ep* context = nullptr;
  fi_tx_attr tx{.size = 5};
  CHECK_OK(fi_tx_context(endpoint, 1, &tx, &context, nullptr));
  node.bind(node.own(context), &node.cq->fid, FI_TRANSMIT);
  node.enable(context);
  CHECK_EQ(tx.inject_size, node.info->tx_attr->inject_size);
  CHECK_BITS(tx.caps, FI_MSG | FI_SEND);
  CHECK_EQ(fi_tx_size_left(context), tx.size);

  fi_rx_attr rx{};
  CHECK_OK(fi_rx_context(endpoint, 1, &rx, &context, nullptr));
  CHECK_EQ(rx.iov_limit, node.info->rx_attr->iov_limit);
  minimum = 0;
  CHECK_OK(fi_getopt(&node.own(context)->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, &size));
  CHECK_EQ(minimum, 4321);
}

SCENARIO(contexts, one_without_directed_receives_ignores_the_source, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_DIRECTED_RECV | FI_NAMED_RX_CTX}, Scalable::setup());
  fid_ep* endpoint = without_contexts(node);
  fi_rx_attr attr = *node.info->rx_attr;
  attr.caps &= ~FI_DIRECTED_RECV;
  fid_ep* context = nullptr;
  CHECK_OK(fi_rx_context(endpoint, 0, &attr, &context, nullptr));
  node.bind(node.own(context), &node.cq->fid, FI_RECV);
  node.enable(context);
  const fi_addr_t itself = node.introduce(endpoint, node.av).at(0);
  Op* sent = node.send(node.filled(8, 1), {.peer = fi_rx_addr(itself, 0, kContextBits)});
  node.recv_pattern(8, 1, {.peer = itself, .ep = context});
  await(sent);
}

SCENARIO(contexts, refuses_more_than_was_offered, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_NAMED_RX_CTX}, Scalable::setup());
  fid_ep* endpoint = without_contexts(node);
  fi_tx_attr tx{.inject_size = size_t{1} << 40};
  fi_rx_attr rx{.iov_limit = size_t{1} << 40};
  fid_ep* context = nullptr;
  fid_stx* shared = nullptr;
  CHECK_REFUSED(fi_tx_context(endpoint, 0, &tx, &context, nullptr));
  CHECK_REFUSED(fi_rx_context(endpoint, 0, &rx, &context, nullptr));
  CHECK_REFUSED(fi_stx_context(node.domain, &tx, &shared, nullptr));
  CHECK_REFUSED(fi_srx_context(node.domain, &rx, &context, nullptr));
  rx = {.op_flags = FI_PEER};
  CHECK_REFUSED(fi_srx_context(node.domain, &rx, &context, nullptr));
}

SCENARIO(contexts, refuses_posts_until_there_is_a_queue, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_NAMED_RX_CTX}, Scalable::setup());
  fid_ep* context = nullptr;
  CHECK_OK(fi_tx_context(without_contexts(node), 0, nullptr, &context, nullptr));
  node.enable(node.own(context));
  CHECK_REFUSED(node.try_send(whole(node.buffer(8)), {.ep = context, .op = new_op()}));
  node.bind(context, &node.cq->fid, FI_TRANSMIT);
  await_all({node.recv(node.buffer(8)), node.send(node.buffer(8), {.ep = context})});
}

// Every transmit context sends to every receive context of the peer.
void exchange_between_all(int transmit_contexts, int receive_contexts) {
  Node node({.caps = FI_TAGGED | FI_NAMED_RX_CTX | FI_DIRECTED_RECV | FI_SOURCE}, Scalable::setup());
  const Scalable scalable(node, transmit_contexts, receive_contexts);
  for (const size_t size : kTypicalSizes) {
    for (int pair = 0; pair < transmit_contexts * receive_contexts; ++pair) {
      const int from = pair / receive_contexts;
      const int to = pair % receive_contexts;
      working_on(fmt::format("{} bytes from context {} to context {}", size, from, to));
      const auto tag = static_cast<uint64_t>(pair);
      Op* sent = node.send(node.filled(size, tag),
                           {.tag = tag, .peer = scalable.peer_context(to), .ep = scalable.senders.at(from)});
      const Completion received =
          node.recv_pattern(size, tag, {.tag = tag, .peer = scalable.peer, .ep = scalable.receivers.at(to)});
      CHECK_EQ(received.queue, scalable.queues.at(to));
      CHECK_EQ(received.source, scalable.peer);
      CHECK_EQ(await(sent).queue, scalable.queues.at(from));
    }
  }
}

SCENARIO(contexts, more_transmit_than_receive) { exchange_between_all(kContexts, 1); }

SCENARIO(contexts, more_receive_than_transmit) { exchange_between_all(1, kContexts); }

// One thread's share of a scalable endpoint: the two contexts of one index, and their queue. It exchanges a
// run of messages with each context of the peer. A run has one tag, so only its order tells them apart.
class ContextThread {
 public:
  ContextThread(Node& node, const Scalable& scalable, int index) : scalable_(scalable), index_(index) {
    for (int turn = 0; turn < kRun * kContexts; ++turn) {
      const int other = turn % kContexts;
      const int place = turn / kContexts;
      const size_t size = kTypicalSizes.at((place + 1) % kTypicalSizes.size());
      turns_.push_back({other, node.filled(size, seed_of(index, other, place)), node.buffer(size),
                        seed_of(other, index, place)});
    }
  }

  // Goes on driving progress until no thread is `busy`, since the peer may still need this one.
  void run(std::atomic<int>& busy) {
    for (Turn& turn : turns_) {
      submit([&] {
        return fi_tsend(scalable_.senders.at(index_), turn.out.data, turn.out.size, turn.out.desc,
                        scalable_.peer_context(turn.other), index_, &turn.sent);
      });
      submit([&] {
        return fi_trecv(scalable_.receivers.at(index_), turn.in.data, turn.in.size, turn.in.desc,
                        FI_ADDR_UNSPEC, turn.other, 0, &turn.received);
      });
    }
    reap_until([&] { return completed_ == 2 * turns_.size(); }, "this thread's completions");
    for (const Turn& turn : turns_) turn.in.expect(turn.expected);
    --busy;
    reap_until([&] { return busy == 0; }, "the other threads");
    CHECK_EQ(completed_, 2 * turns_.size());
  }

 private:
  static constexpr int kRun = 12;

  struct Turn {
    int other;
    Buffer out;
    Buffer in;
    uint64_t expected;
    fi_context2 sent{};
    fi_context2 received{};
  };

  static uint64_t seed_of(int from, int to, int place) { return (from * kContexts + to) * kRun + place; }

  void reap_until(const std::function<bool()>& condition, std::string_view what) {
    const auto holds_or_reap = [&] {
      if (condition()) return true;
      tools::read_completions(
          scalable_.queues.at(index_), {}, check_call, [&](const auto&...) { ++completed_; },
          [](const tools::ErrorEntry& entry) { fail("an operation failed: " + entry.cause); });
      return false;
    };
    idle_until(holds_or_reap, what);
  }

  void submit(const std::function<ssize_t()>& attempt) {
    ssize_t code = 0;
    reap_until([&] { return (code = attempt()) != -FI_EAGAIN; }, "room to post");
    CHECK_OK(code);
  }

  const Scalable& scalable_;
  int index_;
  std::vector<Turn> turns_;
  size_t completed_ = 0;
};

SCENARIO(contexts, a_thread_on_each_keeps_every_pair_in_order) {
  Node node({.caps = FI_TAGGED | FI_NAMED_RX_CTX, .order = FI_ORDER_SAS, .threading = FI_THREAD_COMPLETION},
            Scalable::setup());
  const Scalable scalable(node);
  std::vector<ContextThread> shares;
  shares.reserve(kContexts);
  for (int index = 0; index < kContexts; ++index) shares.emplace_back(node, scalable, index);
  meet_idle();
  std::atomic<int> busy = kContexts;
  std::vector<std::thread> threads;
  threads.reserve(kContexts);
  for (ContextThread& share : shares) threads.emplace_back(&ContextThread::run, &share, std::ref(busy));
  for (std::thread& thread : threads) thread.join();
}

// A fence waits for its own context's operations. The large message cannot end before the write has arrived,
// so a fence that waited for it would wait for ever.
SCENARIO(contexts, a_fence_holds_only_its_own) {
  Node node({.caps = FI_TAGGED | FI_RMA | FI_FENCE | FI_NAMED_RX_CTX,
             .cq_data = 4,
             .mr_mode = kHandledMrModes & ~FI_MR_ENDPOINT},
            Scalable::setup());
  const Scalable scalable(node);
  const Window window = node.window(8);
  for (int to = 0; to < 2; ++to) {
    working_on(fmt::format("a write to receive context {}", to));
    if (rank() == 0) {
      Op* message =
          node.send(node.filled(kMiB, 1), {.peer = scalable.peer_context(0), .ep = scalable.senders.at(0)});
      Op* write = post_rma(fi_writemsg, scalable.senders.at(1), node.filled(8, to),
                           scalable.through(to, window.remote), FI_FENCE | FI_REMOTE_CQ_DATA, to);
      await_all({write, message});
    } else {
      CHECK_EQ(await(unsolicited()).data, to);
      window.local.expect(to);
      node.recv_pattern(kMiB, 1, {.ep = scalable.receivers.at(0)});
    }
    meet();
  }
}

// The target reads the queue of its first contexts only.
SCENARIO(promise, rma_reaches_a_context_whose_queue_nobody_reads) {
  Node node({.caps = FI_RMA | FI_NAMED_RX_CTX, .mr_mode = kHandledMrModes & ~FI_MR_ENDPOINT},
            Scalable::setup());
  const Scalable scalable(node);
  for (int index = 1; index < kContexts && rank() == 1; ++index) unwatch(&scalable.queues.at(index)->fid);
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Window window = node.window(size);
    for (int from = 0; from < kContexts && rank() == 0; ++from) {
      const Remote target = scalable.through(kContexts - 1, window.remote);
      const Buffer back = node.buffer(size);
      fid_ep* sender = scalable.senders.at(from);
      await(post_rma(fi_writemsg, sender, node.filled(size, from), target, FI_DELIVERY_COMPLETE));
      await(post_rma(fi_readmsg, sender, back, target));
      back.expect(from);
    }
    meet();
  }
}

SCENARIO(promise, a_send_to_a_missing_context_fails_alone) {
  constexpr int kReceivers = kContexts - 1;
  Node node({.caps = FI_TAGGED | FI_NAMED_RX_CTX}, Scalable::setup());
  const Scalable scalable(node, kContexts, kReceivers);
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    for (fid_ep* sender : scalable.senders) {
      const Buffer out = node.filled(size, 1);
      Op* astray = node.send(
          out, {.peer = scalable.peer_context(kReceivers), .flags = FI_DELIVERY_COMPLETE, .ep = sender});
      Op* follower = node.send(node.filled(size, 2), {.peer = scalable.peer_context(0), .ep = sender});
      node.recv_pattern(size, 2, {.ep = scalable.receivers.at(0)});
      await_error(astray, FI_EINVAL);
      await(follower);
    }
    // Messages from different contexts may overtake each other.
    meet();
  }
}

SCENARIO(contexts, refuses_an_index_out_of_range) {
  Node node({.caps = FI_MSG | FI_NAMED_RX_CTX}, Scalable::setup());
  const Scalable scalable(node);
  fid_ep* context = nullptr;
  for (const int index : {-1, kContexts}) {
    CHECK_REFUSED(fi_tx_context(scalable.endpoint, index, nullptr, &context, nullptr));
    CHECK_REFUSED(fi_rx_context(scalable.endpoint, index, nullptr, &context, nullptr));
  }
}

}  // namespace
}  // namespace weft::check
