// Opening and closing: objects in use, missing bindings, and work left outstanding.
#include "check/fixture/probe.h"

namespace weft::check {
namespace {

SCENARIO(close, objects_in_use) {
  fid_cntr* counter = nullptr;
  Node node({.caps = FI_MSG}, {.before_enable = [&](Node& opening) { counter = opening.count(FI_SEND); }});
  CHECK_RETURNS(fi_close(&node.cq->fid), -FI_EBUSY);
  CHECK_RETURNS(fi_close(&node.av->fid), -FI_EBUSY);
  CHECK_RETURNS(fi_close(&counter->fid), -FI_EBUSY);
  CHECK_RETURNS(fi_close(&node.domain->fid), -FI_EBUSY);
  CHECK_RETURNS(fi_close(&node.fabric->fid), -FI_EBUSY);
  node.round_trip();
  await_count(counter, 1);
}

SCENARIO(close, domain_with_one_object_left, .sides = {1}) {
  Domain domain({.caps = FI_MSG | FI_RMA});
  const auto holds_domain = [&](auto* object) {
    CHECK_RETURNS(fi_close(&domain.domain->fid), -FI_EBUSY);
    domain.close(object);
  };
  holds_domain(domain.open_raw_cq({}));
  holds_domain(domain.open_av());
  holds_domain(domain.open_counter());
  holds_domain(domain.open_endpoint(nullptr, nullptr));
  if (!domain.needs(FI_MR_ENDPOINT | FI_MR_LOCAL))
    holds_domain(domain.register_memory(domain.buffer(8), kRemoteAccess));
}

// Discarded operations leave no completion, which the fixture checks.
MESSAGE_SCENARIO(close_with_receives_posted, .sides = {1}) {
  Node node;
  for (uint64_t tag = 0; tag < 50; ++tag) node.recv(node.buffer(64), {.tag = tag, .ignore = tag % 3});
  node.close(node.ep);
  settle();
}

// The sends end, well or badly, though the receiver closes on their messages.
SCENARIO(close, with_messages_unclaimed) {
  Node node({.caps = FI_TAGGED});
  std::vector<Op*> sends;
  for (const size_t size : kTypicalSizes) {
    for (const uint64_t tag : {size, size + 1}) {
      if (rank() == 0) sends.push_back(node.send(node.filled(size, 1), {.tag = tag}));
    }
    if (rank() == 1) peek_until_found(node, {.tag = size, .flags = FI_CLAIM});
  }
  settle();
  if (rank() == 1) node.close(node.ep);
  for (Op* send : sends) await_any(send);
}

// Once fi_close returns, the buffers are the program's again.
SCENARIO(close, with_sends_in_flight) {
  Node node({.caps = FI_TAGGED});
  node.round_trip();
  const Buffer memory = rank() == 0 ? node.filled(4 * kMiB, 1) : node.buffer(4 * kMiB);
  if (rank() == 0) {
    for (int i = 0; i < 4; ++i) node.send(memory);
    meet_idle();
    node.close(node.ep);
    node.close(node.cq);
    memory.fill(2);
    meet_idle();
    meet_idle();
    return;
  }
  meet();
  meet();
  Op* received = node.recv(memory);
  settle();
  if (received->completed() && await_any(received).err == 0) memory.expect(1);
  node.close(node.ep);
  node.close(node.cq);
}

SCENARIO(close, with_a_receive_under_way) {
  Node node({.caps = FI_TAGGED});
  node.round_trip();
  const Buffer memory = rank() == 0 ? node.filled(16 * kMiB, 1) : node.buffer(16 * kMiB);
  if (rank() == 0) {
    await_any(node.send(memory));
  } else {
    peek_until_found(node, {});
    node.recv(memory);
    static_cast<void>(fi_cq_read(node.cq, nullptr, 0));
    node.close(node.ep);
    node.close(node.cq);
    memory.blank();
  }
  settle();
  if (rank() == 1) memory.expect_blank();
}

SCENARIO(close, keeps_a_flag_behind_its_write) {
  Node node({.caps = FI_RMA | FI_MSG, .order = FI_ORDER_SAW});
  node.round_trip();
  const Window window = node.window(16 * kMiB);
  if (rank() == 0) {
    meet_idle();
    Op* write = node.write(node.filled(window.local.size, 1), window.remote);
    node.inject(node.filled(8, 2));
    node.close(node.ep);
    // Progress threads may have finished the write before the close. Nothing may be reported after it.
    read_queues();
    if (write->completed()) await(write);
    meet_idle();
    meet_idle();
    return;
  }
  Op* flag = node.recv(node.buffer(8));
  meet_idle();
  meet_idle();
  await(flag);
  window.local.expect(1);
  meet();
}

SCENARIO(close, and_open_again) {
  for (int lap = 0; lap < 3; ++lap) {
    Node node({.caps = FI_MSG});
    node.round_trip();
  }
}

SCENARIO(endpoint, enable_needs_a_queue, .sides = {1}) {
  Domain domain({.caps = FI_MSG});
  fid_ep* ep = domain.open_endpoint(nullptr, domain.open_av());
  CHECK_RETURNS(fi_enable(ep), -FI_ENOCQ);
  CHECK_OK(fi_ep_bind(ep, &domain.open_cq()->fid, kBothWays));
  CHECK_OK(fi_enable(ep));
}

SCENARIO(endpoint, enable_needs_an_address_vector, .sides = {1}) {
  Domain domain({.caps = FI_MSG});
  CHECK_REFUSED(fi_enable(domain.open_endpoint(domain.open_raw_cq({}), nullptr)));
}

SCENARIO(endpoint, one_binding_of_each_kind, .sides = {1}) {
  Domain domain({.caps = FI_MSG});
  fid_ep* ep = domain.open_endpoint(domain.open_raw_cq({}), domain.open_av());
  CHECK_REFUSED(fi_ep_bind(ep, &domain.open_raw_cq({})->fid, FI_RECV));
  CHECK_REFUSED(fi_ep_bind(ep, &domain.open_av()->fid, 0));
  CHECK_OK(fi_ep_bind(ep, &domain.open_counter()->fid, FI_SEND));
  CHECK_REFUSED(fi_ep_bind(ep, &domain.open_counter()->fid, FI_SEND));
}

SCENARIO(close, keeps_a_fenced_flag_behind_its_message) {
  constexpr size_t kSize = 4 * kMiB;
  Node node({.caps = FI_TAGGED | FI_FENCE});
  node.round_trip();
  if (rank() == 0) {
    node.send(node.filled(kSize, 1), {.tag = 1});
    node.send(node.filled(8, 2), {.tag = 2, .flags = FI_FENCE});
    node.close(node.ep);
    meet_idle();
    meet_idle();
    return;
  }
  meet_idle();
  const Buffer message = node.buffer(kSize);
  Op* flag = node.recv(node.buffer(8), {.tag = 2});
  settle();
  CHECK(!flag->completed());
  await_all({node.recv(message, {.tag = 1}), flag});
  message.expect(1);
  meet();
}

SCENARIO(endpoint, enable_needs_a_queue_for_each_direction_of_messages, .sides = {1}) {
  for (const uint64_t side : {FI_TRANSMIT, FI_RECV}) {
    for (const uint64_t directions : {side, kBothWays}) {
      Domain domain({.caps = FI_MSG | directions});
      fid_ep* ep = domain.open_endpoint(nullptr, domain.open_av());
      CHECK_OK(fi_ep_bind(ep, &domain.open_cq()->fid, side));
      CHECK_RETURNS(fi_enable(ep), directions == side ? 0 : -FI_ENOCQ);
    }
  }
}

}  // namespace
}  // namespace weft::check
