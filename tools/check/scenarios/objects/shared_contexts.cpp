// One context behind several handles: shared contexts and aliases.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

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
