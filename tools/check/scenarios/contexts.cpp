// Scalable endpoints, shared contexts and aliases.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr int kContexts = 3;
constexpr int kContextBits = 2;

// A scalable endpoint beside the node's own. Each pair of contexts has a queue to itself.
struct Scalable {
  explicit Scalable(Node& node) {
    const Info info(fi_dupinfo(node.info.get()));
    REQUIRE(info->domain_attr->max_ep_tx_ctx >= kContexts && info->domain_attr->max_ep_rx_ctx >= kContexts);
    info->ep_attr->tx_ctx_cnt = info->ep_attr->rx_ctx_cnt = kContexts;
    REQUIRE_OK(fi_scalable_ep(node.domain, info.get(), &endpoint, nullptr));
    node.own(endpoint);
    CHECK_OK(fi_scalable_ep_bind(endpoint, &node.av->fid, 0));
    for (int i = 0; i < kContexts; ++i) {
      queues.at(i) = node.open_cq();
      CHECK_OK(fi_tx_context(endpoint, i, nullptr, &senders.at(i), nullptr));
      CHECK_OK(fi_rx_context(endpoint, i, nullptr, &receivers.at(i), nullptr));
      CHECK_OK(fi_ep_bind(node.own(senders.at(i)), &queues.at(i)->fid, FI_TRANSMIT));
      CHECK_OK(fi_ep_bind(node.own(receivers.at(i)), &queues.at(i)->fid, FI_RECV));
      CHECK_OK(fi_enable(senders.at(i)));
      CHECK_OK(fi_enable(receivers.at(i)));
    }
    CHECK_OK(fi_enable(endpoint));
    peer = node.introduce(endpoint, node.av).at(Node::peer_rank());
  }

  static Setup setup() { return {.av = {.rx_ctx_bits = kContextBits}}; }
  [[nodiscard]] fi_addr_t peer_context(int index) const { return fi_rx_addr(peer, index, kContextBits); }

  fid_ep* endpoint = nullptr;
  std::array<fid_cq*, kContexts> queues{};
  std::array<fid_ep*, kContexts> senders{};
  std::array<fid_ep*, kContexts> receivers{};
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

SCENARIO(contexts, refuses_an_index_out_of_range) {
  Node node({.caps = FI_MSG | FI_NAMED_RX_CTX}, Scalable::setup());
  const Scalable scalable(node);
  fid_ep* context = nullptr;
  for (const int index : {-1, kContexts}) {
    CHECK_REFUSED(fi_tx_context(scalable.endpoint, index, nullptr, &context, nullptr));
    CHECK_REFUSED(fi_rx_context(scalable.endpoint, index, nullptr, &context, nullptr));
  }
}

// The node's endpoint and a second one, with a queue of its own, are both bound to one shared context.
struct Sharers {
  explicit Sharers(bool receiving)
      : node({.hints =
                  [=](fi_info& hints) {
                    (receiving ? hints.ep_attr->rx_ctx_cnt : hints.ep_attr->tx_ctx_cnt) = FI_SHARED_CONTEXT;
                  }},
             {.before_enable = [=, this](Node& opening) { open_context(opening, receiving); }}),
        second_queue(node.open_cq()),
        second(node.open_endpoint(second_queue, node.av)) {
    CHECK_OK(fi_ep_bind(second, context, 0));
    CHECK_OK(fi_enable(second));
    peers_second = node.introduce(second, node.av).at(Node::peer_rank());
    CHECK_RETURNS(fi_close(context), -FI_EBUSY);
  }

  void open_context(Node& opening, bool receiving) {
    fid_stx* transmitter = nullptr;
    REQUIRE_OK(receiving ? fi_srx_context(opening.domain, opening.info->rx_attr, &receiver, nullptr)
                         : fi_stx_context(opening.domain, opening.info->tx_attr, &transmitter, nullptr));
    context = receiving ? &opening.own(receiver)->fid : &opening.own(transmitter)->fid;
    CHECK_OK(fi_ep_bind(opening.ep, context, 0));
  }

  fid* context = nullptr;
  fid_ep* receiver = nullptr;
  Node node;
  fid_cq* second_queue;
  fid_ep* second;
  fi_addr_t peers_second = FI_ADDR_UNSPEC;
};

MESSAGE_SCENARIO(shared_transmit_context) {
  Sharers sharers(false);
  Node& node = sharers.node;
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    Op* first = node.send(node.filled(size, 1));
    Op* second = node.send(node.filled(size, 2), {.peer = sharers.peers_second, .ep = sharers.second});
    node.recv_pattern(size, 2, {.ep = sharers.second});
    node.recv_pattern(size, 1);
    CHECK_EQ(await(first).queue, node.cq);
    CHECK_EQ(await(second).queue, sharers.second_queue);
  }
}

// A receive completes on the queue of whichever endpoint its message came to.
MESSAGE_SCENARIO(shared_receive_context) {
  Sharers sharers(true);
  Node& node = sharers.node;
  for (const size_t size : kTypicalSizes) {
    for (const bool to_second : {false, true}) {
      working_on_size(size);
      const Buffer memory = rank() == 0 ? node.filled(size, 1) : node.buffer(size);
      const bool posts_first = (rank() == 0) == to_second;
      if (!posts_first) settle();
      Op* op = rank() == 0 ? node.send(memory, {.peer = to_second ? sharers.peers_second : node.peer})
                           : node.recv(memory, {.ep = sharers.receiver});
      if (posts_first) settle();
      CHECK_EQ(await(op).queue, rank() == 1 && to_second ? sharers.second_queue : node.cq);
      memory.expect(1);
      meet();  // nothing orders messages to different endpoints
    }
  }
  node.recv(node.buffer(8), {.ep = sharers.receiver});  // left for fi_close
}

SCENARIO(contexts, alias_has_its_own_flags) {
  Node node({.caps = FI_MSG, .order = FI_ORDER_SAS}, {.binding = FI_SELECTIVE_COMPLETION});
  fid_ep* sender = nullptr;
  fid_ep* receiver = nullptr;
  REQUIRE_OK(fi_ep_alias(node.ep, &sender, FI_TRANSMIT | FI_COMPLETION));
  CHECK_OK(fi_ep_alias(node.ep, &receiver, FI_RECV | FI_COMPLETION));
  node.own(sender);
  node.own(receiver);
  fid_ep* undecided = nullptr;
  CHECK_REFUSED(fi_ep_alias(node.ep, &undecided, kBothWays));

  const Buffer quiet = node.buffer(8);
  node.recv(quiet);
  node.send(node.filled(8, 1));
  Op* sent = node.send(node.filled(8, 2), {.ep = sender});
  node.recv_pattern(8, 2, {.ep = receiver});
  await(sent);
  quiet.expect(1);
  CHECK_RETURNS(fi_close(&node.ep->fid), -FI_EBUSY);
}

}  // namespace
}  // namespace weft::check
