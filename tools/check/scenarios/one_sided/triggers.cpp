// Triggered operations and deferred work.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

Op* triggered_at(fid_cntr* counter, size_t threshold) {
  Op* op = new_op();
  op->provider_space.event_type = FI_TRIGGER_THRESHOLD;
  op->provider_space.trigger.threshold = {counter, threshold};
  return op;
}

// By threshold, then by posting order, however far the counter jumps. Buffers are read only when due.
MESSAGE_SCENARIO(triggered_in_order) {
  Node node({.caps = FI_TRIGGER, .order = FI_ORDER_SAS});
  if (rank() == 1) {
    const Buffer first = node.buffer(100);
    Op* received = node.recv(first);
    settle();
    CHECK(!received->completed());
    meet();
    await(received);
    first.expect(1);
    for (const uint64_t seed : {3, 2, 0}) node.recv_pattern(100, seed);
    return;
  }
  fid_cntr* gate = node.open_counter();
  std::vector<Op*> ops;
  std::vector<Buffer> buffers;
  for (const size_t threshold : {9, 2, 5, 2}) {
    buffers.push_back(node.buffer(100));
    ops.push_back(node.send(buffers.back(), {.flags = FI_TRIGGER, .op = triggered_at(gate, threshold)}));
  }
  CHECK_OK(fi_cntr_add(gate, 1));
  settle();
  meet();
  for (size_t i = 0; i < buffers.size(); ++i) buffers[i].fill(i);
  CHECK_OK(fi_cntr_add(gate, 100));
  await_all(ops);
}

SCENARIO(trigger, already_met) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  CHECK_OK(fi_cntr_set(gate, 3));
  Op* sent = node.send(node.filled(8, 1), {.flags = FI_TRIGGER, .op = triggered_at(gate, 3)});
  node.recv_pattern(8, 1);
  await(sent);
}

SCENARIO(trigger, survives_a_reset_and_goes_before_later_sends, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER, .order = FI_ORDER_SAS});
  fid_cntr* gate = node.open_counter();
  Op* triggered = node.send(node.filled(8, 1), {.flags = FI_TRIGGER, .op = triggered_at(gate, 1)});
  CHECK_OK(fi_cntr_add(gate, 1));
  CHECK_OK(fi_cntr_set(gate, 0));
  Op* later = node.send(node.filled(8, 2));
  node.recv_pattern(8, 1);
  node.recv_pattern(8, 2);
  await_all({triggered, later});
}

// Or a receive that failed would have its buffer forwarded.
SCENARIO(trigger, is_not_fired_by_errors, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  const Buffer message = node.buffer(8);
  Op* sent = node.send(message, {.flags = FI_TRIGGER, .op = triggered_at(gate, 1)});
  CHECK_OK(fi_cntr_adderr(gate, 1));
  node.round_trip();
  CHECK(!sent->completed());
  message.fill(7);
  CHECK_OK(fi_cntr_add(gate, 1));
  node.recv_pattern(8, 7);
  await(sent);
}

SCENARIO(trigger, cancel_takes_one_of_two, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  Op* op = triggered_at(gate, 1);
  for (int i = 0; i < 2; ++i) node.send(node.filled(8, 1), {.flags = FI_TRIGGER, .op = op});
  CHECK_OK(fi_cancel(&node.ep->fid, op));
  await_error(op, FI_ECANCELED);
  CHECK(!op->completed());
  CHECK_OK(fi_cntr_add(gate, 1));
  node.recv_pattern(8, 1);
  await(op);
}

SCENARIO(trigger, belongs_to_the_endpoint_of_an_alias, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  fid_ep* first = nullptr;
  fid_ep* second = nullptr;
  REQUIRE_OK(fi_ep_alias(node.ep, &first, FI_TRANSMIT));
  CHECK_OK(fi_ep_alias(first, &second, FI_RECV));
  Op* kept = node.send(node.filled(8, 1), {.flags = FI_TRIGGER, .ep = first, .op = triggered_at(gate, 1)});
  Op* cancelled =
      node.send(node.filled(8, 2), {.flags = FI_TRIGGER, .ep = second, .op = triggered_at(gate, 1)});
  CHECK_OK(fi_cancel(&node.ep->fid, cancelled));
  await_error(cancelled, FI_ECANCELED);
  CHECK_OK(fi_close(&first->fid));
  CHECK_OK(fi_close(&second->fid));
  CHECK_OK(fi_cntr_add(gate, 1));
  node.recv_pattern(8, 1);
  await(kept);
}

SCENARIO(trigger, forwards_a_message_by_rma) {
  fid_cntr* received = nullptr;
  Node node({.caps = FI_MSG | FI_RMA | FI_TRIGGER},
            {.before_enable = [&](Node& opening) { received = opening.count(FI_RECV); }});
  const Window window = node.window(kLarge);
  if (rank() == 0) {
    meet();
    node.send_pattern(kLarge, 1);
  } else {
    Buffer relay = node.buffer(kLarge);
    const iovec iov = relay.iov();
    const fi_rma_iov target{window.remote.addr, kLarge, window.remote.key};
    Op* written = triggered_at(received, 1);
    const fi_msg_rma message{&iov, &relay.desc, 1, node.peer, &target, 1, written, 0};
    POST(fi_writemsg(node.ep, &message, FI_TRIGGER | FI_DELIVERY_COMPLETE));
    Op* arrived = node.recv(relay);
    meet();
    await_all({arrived, written});
  }
  meet();
  if (rank() == 0) window.local.expect(1);
}

SCENARIO(trigger, inject_takes_its_bytes_at_once) {
  Node node({.caps = FI_MSG | FI_RMA | FI_TRIGGER, .order = FI_ORDER_SAW});
  const Window window = node.window(8);
  fid_cntr* gate = node.open_counter();
  const Buffer source = node.filled(8, 1);
  const iovec iov = source.iov();
  void* desc = source.desc;
  const fi_rma_iov target{window.remote.addr, 8, window.remote.key};
  Op* written = triggered_at(gate, 1);
  const fi_msg_rma message{&iov, &desc, 1, node.peer, &target, 1, written, 0};
  POST(fi_writemsg(node.ep, &message, FI_TRIGGER | FI_INJECT));
  Op* sent = node.send(source, {.flags = FI_TRIGGER | FI_INJECT, .op = triggered_at(gate, 1)});
  source.fill(2);
  CHECK_OK(fi_cntr_add(gate, 1));
  node.recv_pattern(8, 1);
  window.local.expect(1);
  await_all({written, sent});
}

SCENARIO(trigger, cancel) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  Op* op = node.send(node.filled(100, 1), {.flags = FI_TRIGGER, .op = triggered_at(gate, 1)});
  CHECK_OK(fi_cancel(&node.ep->fid, op));
  await_error(op, FI_ECANCELED);
  CHECK_OK(fi_cntr_add(gate, 1));
  node.round_trip();
}

SCENARIO(trigger, close_with_one_waiting, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  node.send(node.filled(100, 1), {.flags = FI_TRIGGER, .op = triggered_at(gate, 1)});
  node.close(node.ep);
  CHECK_OK(fi_cntr_add(gate, 1));
}

// Step n waits for the counter to reach n and adds one to it when done, so the steps run in turn.
class Chain {
 public:
  explicit Chain(Node& node) : node_(node), counter_(node.open_counter()) {}

  template <class Operation>
  void then(fi_op_type type, Operation& operation) {
    fi_deferred_work& work = steps_.at(count_++);
    work = {.threshold = count_, .triggering_cntr = counter_, .completion_cntr = counter_, .op_type = type};
    work.op.msg = reinterpret_cast<fi_op_msg*>(&operation);
    operation.ep = node_.ep;
    operation.msg.context = &work.context;
    REQUIRE_OK(fi_control(&node_.domain->fid, FI_QUEUE_WORK, &work));
  }

  void run() {
    CHECK_OK(fi_cntr_add(counter_, 1));
    await_count(counter_, count_ + 1);
  }

 private:
  Node& node_;
  fid_cntr* counter_;
  std::array<fi_deferred_work, 8> steps_{};
  size_t count_ = 0;
};

// None of the steps may leave a completion entry, which the fixture checks.
SCENARIO(deferred, messages) {
  Node node({.caps = FI_MSG | FI_TAGGED | FI_TRIGGER});
  Buffer there = rank() == 0 ? node.filled(kLarge, 1) : node.buffer(kLarge);
  Buffer back = rank() == 0 ? node.buffer(kLarge) : there;
  const iovec there_iov = there.iov();
  const iovec back_iov = back.iov();
  fi_op_msg plain{.msg = {&there_iov, &there.desc, 1, node.peer}};
  fi_op_tagged tagged{.msg = {&back_iov, &back.desc, 1, node.peer, 0x33}};
  Chain chain(node);
  chain.then(rank() == 0 ? FI_OP_SEND : FI_OP_RECV, plain);
  chain.then(rank() == 0 ? FI_OP_TRECV : FI_OP_TSEND, tagged);
  chain.run();
  back.expect(1);
}

SCENARIO(deferred, rma_and_atomics) {
  Node node({.caps = FI_RMA | FI_ATOMIC | FI_TRIGGER});
  const Remote to = node.window(8).remote;
  Buffer memory = node.buffer(5 * 8);
  // Only their addresses are used, since they may be on a device.
  auto& [ten, thirty, fetched, compared, read] = memory.at<std::array<uint64_t, 5>>();
  memory.put(0, std::array<uint64_t, 2>{10, 30});
  const fi_rma_iov bytes{to.addr, 8, to.key};
  const fi_rma_ioc word{to.addr, 1, to.key};
  const iovec source{&ten, 8};
  const iovec destination{&read, 8};
  const fi_ioc operand{&ten, 1};
  const fi_ioc comparand{&thirty, 1};
  fi_ioc fetch_result{&fetched, 1};
  fi_ioc compare_result{&compared, 1};
  const fi_msg_atomic add{&operand, &memory.desc, 1, to.peer, &word, 1, FI_UINT64, FI_SUM};

  fi_op_rma write{.msg = {&source, &memory.desc, 1, to.peer, &bytes, 1}, .flags = FI_DELIVERY_COMPLETE};
  fi_op_atomic sum{.msg = add, .flags = FI_DELIVERY_COMPLETE};
  fi_op_fetch_atomic fetch{.msg = add, .fetch = {&fetch_result, &memory.desc, 1}};
  fi_op_compare_atomic swap{
      .msg = add, .fetch = {&compare_result, &memory.desc, 1}, .compare = {&comparand, &memory.desc, 1}};
  swap.msg.op = FI_CSWAP;
  fi_op_rma get{.msg = {&destination, &memory.desc, 1, to.peer, &bytes, 1}};

  Chain chain(node);
  chain.then(FI_OP_WRITE, write);
  chain.then(FI_OP_ATOMIC, sum);
  chain.then(FI_OP_FETCH_ATOMIC, fetch);
  chain.then(FI_OP_COMPARE_ATOMIC, swap);
  chain.then(FI_OP_READ, get);
  chain.run();
  CHECK_EQ(memory.get<uint64_t>(2), 20);
  CHECK_EQ(memory.get<uint64_t>(3), 30);
  CHECK_EQ(memory.get<uint64_t>(4), 10);
}

SCENARIO(deferred, completion_entry_on_request) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  Buffer out = node.filled(8, 1);
  const iovec iov = out.iov();
  fi_op_msg send{.msg = {&iov, &out.desc, 1, node.peer}, .flags = FI_COMPLETION};
  Chain chain(node);
  chain.then(FI_OP_SEND, send);
  Op* received = node.recv(node.buffer(8));
  chain.run();
  CHECK_EQ(await(unsolicited()).op_context, send.msg.context);
  await(received);
}

struct CounterWork {
  CounterWork(const Domain& domain, fid_cntr* gate, uint64_t threshold, fi_op_type type, fi_op_cntr what)
      : operation(what), work{.threshold = threshold, .triggering_cntr = gate, .op_type = type} {
    work.op.cntr = &operation;
    REQUIRE_OK(fi_control(&domain.domain->fid, FI_QUEUE_WORK, &work));
  }

  fi_op_cntr operation;
  fi_deferred_work work;
};

SCENARIO(deferred, counter_operations, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  fid_cntr* target = node.open_counter();
  const CounterWork add(node, gate, 2, FI_OP_CNTR_ADD, {target, 5});
  const CounterWork set(node, gate, 1, FI_OP_CNTR_SET, {target, 100});
  CHECK_OK(fi_cntr_add(gate, 1));
  await_count(target, 100);
  CHECK_OK(fi_cntr_adderr(gate, 1));  // errors count towards a threshold too
  await_count(target, 105);
}

SCENARIO(deferred, work_may_reset_its_own_counter, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  fid_cntr* target = node.open_counter();
  const CounterWork reset(node, gate, 1, FI_OP_CNTR_SET, {gate, 0});
  const CounterWork add(node, gate, 1, FI_OP_CNTR_ADD, {target, 5});
  CHECK_OK(fi_cntr_add(gate, 1));
  await_count(target, 5);
}

SCENARIO(deferred, flush_leaves_triggered_operations, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  Op* sent = node.send(node.filled(8, 1), {.flags = FI_TRIGGER, .op = triggered_at(gate, 1)});
  REQUIRE_OK(fi_control(&node.domain->fid, FI_FLUSH_WORK, nullptr));
  CHECK_OK(fi_cntr_add(gate, 1));
  node.recv_pattern(8, 1);
  await(sent);
}

// The other domain's thread could be using the endpoint when the work starts.
SCENARIO(promise, deferred_work_stays_in_its_domain, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  Domain other({.caps = FI_MSG | FI_TRIGGER});
  fi_op_msg receive{.ep = node.ep};
  fi_deferred_work work{.threshold = 1, .triggering_cntr = other.open_counter(), .op_type = FI_OP_RECV};
  work.op.msg = &receive;
  CHECK_EQ(fi_control(&other.domain->fid, FI_QUEUE_WORK, &work), -FI_EINVAL);
}

SCENARIO(deferred, cancel_and_flush, .sides = {1}) {
  Node node({.caps = FI_MSG | FI_TRIGGER});
  fid_cntr* gate = node.open_counter();
  fid_cntr* target = node.open_counter();
  const CounterWork flushed(node, gate, 1, FI_OP_CNTR_ADD, {target, 1});
  REQUIRE_OK(fi_control(&node.domain->fid, FI_FLUSH_WORK, nullptr));
  CounterWork cancelled(node, gate, 1, FI_OP_CNTR_ADD, {target, 10});
  const CounterWork kept(node, gate, 1, FI_OP_CNTR_ADD, {target, 100});
  REQUIRE_OK(fi_control(&node.domain->fid, FI_CANCEL_WORK, &cancelled.work));
  CHECK_OK(fi_cntr_add(gate, 1));
  await_count(target, 100);
}

}  // namespace
}  // namespace weft::check
