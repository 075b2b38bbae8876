// What Weft promises beyond the manual: accepted sends leave, and a lost peer ends what waits for it.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

// Both MPIs return from a small send and may compute for hours.
void send_and_never_call_again(bool first_contact) {
  constexpr uint64_t kBurst = 20;
  Node node({.caps = FI_TAGGED, .order = FI_ORDER_SAS});
  if (!first_contact) node.round_trip();
  const Buffer out = node.buffer(8);
  for (uint64_t i = 0; i < kBurst; ++i) {
    out.fill(i);
    if (rank() == 0) node.inject(out);
    if (rank() == 1) node.recv_pattern(out.size, i);
  }
  meet_idle();
}

SCENARIO(promise, send_leaves_without_another_call, .connected = true) { send_and_never_call_again(false); }

SCENARIO(promise, send_leaves_on_first_contact) { send_and_never_call_again(true); }

SCENARIO(promise, first_contact_is_not_eagain) {
  Node node({.caps = FI_MSG});
  Op* sent = new_op();
  CHECK_OK(node.try_send(whole(node.filled(8, 1)), {.op = sent}));
  node.recv_pattern(8, 1);
  await(sent);
}

// The receiver has unread input of its own at the sender, which would make a plain close() reset the link.
SCENARIO(promise, close_delivers_what_was_accepted, .connected = true) {
  constexpr uint64_t kBurst = 50;
  Node node({.caps = FI_MSG, .order = FI_ORDER_SAS});
  node.round_trip();
  const Buffer out = node.buffer(node.info->tx_attr->inject_size);
  meet();
  if (rank() == 1) node.inject(out);
  meet_idle();
  for (uint64_t i = 0; i < kBurst; ++i) {
    out.fill(i);
    if (rank() == 0) node.inject(out);
    if (rank() == 1) node.recv_pattern(out.size, i);
  }
  if (rank() == 0) node.close(node.ep);
}

SCENARIO(promise, exit_delivers_what_was_accepted) {
  constexpr uint64_t kBurst = 20;
  Node node({.caps = FI_MSG, .order = FI_ORDER_SAS});
  const Buffer out = node.buffer(8);
  for (uint64_t i = 0; i < kBurst; ++i) {
    out.fill(i);
    if (rank() == 0) node.inject(out);
    if (rank() == 1) node.recv_pattern(out.size, i);
  }
  if (rank() == 0) std::exit(EXIT_SUCCESS);
}

SCENARIO(promise, death_fails_what_depends_on_the_peer) {
  Node node({.caps = FI_TAGGED | FI_DIRECTED_RECV, .tx_flags = FI_DELIVERY_COMPLETE});
  node.round_trip();
  if (rank() == 1) {
    node.send_pattern(8, 1, {.tag = 1});
    meet();
    vanish();
  }
  Op* directed = node.recv(node.buffer(8), {.tag = 2, .peer = node.peer});
  Op* from_anyone = node.recv(node.buffer(8), {.tag = 3});
  Op* unmatched = node.send(node.filled(8 * kMiB, 1), {.flags = FI_MATCH_COMPLETE});
  meet();
  await_error(directed, FI_ECONNRESET);
  await_error(unmatched, FI_ECONNRESET);
  node.recv_pattern(8, 1, {.tag = 1});
  CHECK(!from_anyone->completed());
}

SCENARIO(promise, goodbye_leaves_receives_posted) {
  Node node({.caps = FI_TAGGED | FI_DIRECTED_RECV});
  node.round_trip();
  if (rank() == 1) {
    meet();
    node.close(node.ep);
    return;
  }
  Op* directed = node.recv(node.buffer(8), {.peer = node.peer});
  Op* unmatched = node.send(node.filled(kLarge, 1), {.flags = FI_MATCH_COMPLETE});
  meet();
  const int error = await_any(unmatched).err;
  CHECK(error != 0 && error != FI_ECANCELED);
  CHECK(!directed->completed());
}

}  // namespace
}  // namespace weft::check
