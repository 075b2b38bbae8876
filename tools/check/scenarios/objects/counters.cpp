// Counters, wait sets and poll sets.
#include <algorithm>
#include <thread>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr int kBriefWaitMs = 5;

SCENARIO(counter, by_hand, .sides = {1}) {
  Domain domain({.caps = FI_MSG});
  fid_cntr* counter = domain.open_counter();
  CHECK_EQ(fi_cntr_read(counter), 0);
  CHECK_OK(fi_cntr_add(counter, 5));
  CHECK_OK(fi_cntr_add(counter, 2));
  CHECK_OK(fi_cntr_wait(counter, 7, -1));
  CHECK_RETURNS(fi_cntr_wait(counter, 8, kBriefWaitMs), -FI_ETIMEDOUT);
  CHECK_OK(fi_cntr_set(counter, 3));
  until([&] { return fi_cntr_read(counter) == 3; }, "the new value");

  CHECK_EQ(fi_cntr_readerr(counter), 0);
  CHECK_OK(fi_cntr_adderr(counter, 4));
  until([&] { return fi_cntr_readerr(counter) == 4; }, "the added errors");
  CHECK_OK(fi_cntr_seterr(counter, 1));
  until([&] { return fi_cntr_readerr(counter) == 1; }, "the new error value");
  CHECK_EQ(fi_cntr_read(counter), 3);
}

// With no completion entries at all, waiting on the counter must itself drive progress.
MESSAGE_SCENARIO(counted, .connected = true) {
  fid_cntr* sent = nullptr;
  fid_cntr* received = nullptr;
  Node node(Wants{}, {.binding = FI_SELECTIVE_COMPLETION, .before_enable = [&](Node& opening) {
                        sent = opening.count(FI_SEND);
                        received = opening.count(FI_RECV);
                      }});
  fid_cntr* mine = rank() == 0 ? sent : received;
  uint64_t count = 0;
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Buffer memory = rank() == 0 ? node.filled(size, 1) : node.buffer(size);
    if (rank() == 1) node.recv(memory);
    if (rank() == 0 && size <= node.info->tx_attr->inject_size) {
      node.inject(memory);
    } else if (rank() == 0) {
      node.send(memory);
    }
    CHECK_OK(fi_cntr_wait(mine, ++count, -1));
    memory.expect(1);
  }
  settle();
  CHECK_EQ(fi_cntr_read(mine), count);
  CHECK_EQ(fi_cntr_read(rank() == 0 ? received : sent), 0);
  CHECK_EQ(fi_cntr_readerr(mine), 0);
}

SCENARIO(counter, reads_and_writes_at_both_ends) {
  std::array<fid_cntr*, 4> counters{};
  Node node({.caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT}, {.before_enable = [&](Node& opening) {
              counters = {opening.count(FI_WRITE), opening.count(FI_READ), opening.count(FI_REMOTE_WRITE),
                          opening.count(FI_REMOTE_READ)};
            }});
  const Remote to = node.window(kLarge + 16).remote;
  if (rank() == 0) {
    const Buffer word = node.buffer(8);
    const Buffer result = node.buffer(8);
    Op* fetched = new_op();
    POST(fi_inject_write(node.ep, word.data, 8, to.peer, to.addr, to.key));
    POST(fi_inject_atomic(node.ep, word.data, 1, to.peer, to.addr + 8, to.key, FI_UINT64, FI_SUM));
    POST(fi_fetch_atomic(node.ep, word.data, 1, word.desc, result.data, result.desc, to.peer, to.addr + 8,
                         to.key, FI_UINT64, FI_SUM, fetched));
    await_all({fetched, node.write(node.buffer(kLarge), to + 16, FI_DELIVERY_COMPLETE)});
    await(node.read(node.buffer(kLarge), to + 16));
  }
  const size_t mine = rank() == 0 ? 0 : 2;
  await_count(counters.at(mine), 3);
  await_count(counters.at(mine + 1), 2);
  settle();
  for (size_t i = 0; i < 4; ++i) CHECK_EQ(fi_cntr_read(counters.at(i)), i / 2 == mine / 2 ? 3 - i % 2 : 0);
}

SCENARIO(counter, bytes) {
  fid_cntr* counter = nullptr;
  Node node({.caps = FI_MSG}, {.before_enable = [&](Node& opening) {
              fi_cntr_attr attr{.events = FI_CNTR_EVENTS_BYTES};
              REQUIRE(fi_cntr_open(opening.domain, &attr, &counter, nullptr) == 0);
              CHECK_OK(fi_ep_bind(opening.ep, &opening.own(counter)->fid, FI_SEND | FI_RECV));
            }});
  uint64_t total = 0;
  for (const size_t size : kTypicalSizes) {
    await(rank() == 0 ? node.send(node.buffer(size)) : node.recv(node.buffer(size + 5)));
    await_count(counter, total += size);
  }
}

SCENARIO(counter, counts_errors_apart) {
  fid_cntr* received = nullptr;
  Node node({.caps = FI_MSG}, {.before_enable = [&](Node& opening) { received = opening.count(FI_RECV); }});
  if (rank() == 0) {
    await_any(node.send(node.buffer(8)));
    return;
  }
  await_error(node.recv(node.buffer(4)), FI_ETRUNC);
  until([&] { return fi_cntr_readerr(received) > 0; }, "the error to be counted");
  CHECK_EQ(fi_cntr_readerr(received), 1);
  CHECK_EQ(fi_cntr_read(received), 0);
}

SCENARIO(counter, another_thread_ends_a_wait, .sides = {1}) {
  Domain domain({.caps = FI_MSG, .threading = FI_THREAD_SAFE});
  fid_cntr* counter = domain.open_counter();
  int code = 1;
  std::thread waiter([&] { code = fi_cntr_wait(counter, 2, -1); });
  for (int i = 0; i < 2; ++i) {
    settle();
    CHECK_OK(fi_cntr_add(counter, 1));
  }
  waiter.join();
  CHECK_OK(code);

  waiter = std::thread([&] { __atomic_store_n(&code, fi_cntr_wait(counter, 3, -1), __ATOMIC_RELEASE); });
  const auto add_error = [&] {
    CHECK_OK(fi_cntr_adderr(counter, 1));
    return __atomic_load_n(&code, __ATOMIC_ACQUIRE) != 0;
  };
  idle_until(add_error, "an error to end the wait");
  waiter.join();
  CHECK_RETURNS(code, -FI_EAVAIL);
}

SCENARIO(counter, wait_descriptor) {
  fid_cntr* received = nullptr;
  Node node({.caps = FI_MSG},
            {.before_enable = [&](Node& opening) { received = opening.count(FI_RECV, FI_WAIT_FD); }});
  if (rank() == 0) {
    settle();
    return node.send_pattern(kLarge, 1);
  }
  Op* op = node.recv(node.buffer(kLarge));
  meet_idle();
  const auto counted = [&] {
    sleep_on_descriptor(node.fabric, &received->fid);
    return fi_cntr_read(received) == 1;
  };
  idle_until(counted, "the count");
  await(op);
}

// Side 1 sleeps on a wait set that holds its queue, until side 0's messages arrive.
void sleep_on_wait_set(fi_wait_obj kind) {
  Domain domain({.caps = FI_MSG});
  fi_wait_attr attr{.wait_obj = kind};
  fid_wait* set = nullptr;
  REQUIRE_OK(fi_wait_open(domain.fabric, &attr, &set));
  domain.own(set);
  fi_cq_attr member = cq_attr(FI_CQ_FORMAT_TAGGED, FI_WAIT_SET);
  member.wait_set = set;
  fid_cq* cq = domain.open_cq(member);
  fid_av* av = domain.open_av();
  fid_ep* ep = domain.open_endpoint(cq, av);
  CHECK_OK(fi_enable(ep));
  CHECK_RETURNS(fi_close(&set->fid), -FI_EBUSY);
  until([&] { return fi_wait(set, kBriefWaitMs) == -FI_ETIMEDOUT; }, "an idle wait to time out");
  const fi_addr_t peer = domain.introduce(ep, av).at(Node::peer_rank());

  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Buffer memory = domain.buffer(size);
    Op* op = new_op();
    if (rank() == 0) {
      settle();
      POST(fi_send(ep, memory.data, size, memory.desc, peer, op));
      await(op);
      continue;
    }
    POST(fi_recv(ep, memory.data, size, memory.desc, FI_ADDR_UNSPEC, op));
    meet_idle();
    fi_cq_tagged_entry entry{};
    const auto woken_with_entry = [&] {
      kind == FI_WAIT_FD ? sleep_on_descriptor(domain.fabric, &set->fid) : CHECK_OK(fi_wait(set, -1));
      return fi_cq_read(cq, &entry, 1) == 1;
    };
    idle_until(woken_with_entry, "the wait set");
    CHECK_EQ(entry.op_context, op);
  }
}

SCENARIO(wait_set, blocking) { sleep_on_wait_set(FI_WAIT_UNSPEC); }

SCENARIO(wait_set, descriptor) { sleep_on_wait_set(FI_WAIT_FD); }

SCENARIO(poll_set, finds_queues_and_counters) {
  fid_cntr* counter = nullptr;
  Node node({.caps = FI_MSG},
            {.before_enable = [&](Node& opening) { counter = opening.count(FI_SEND | FI_RECV); }});
  fi_poll_attr attr{};
  fid_poll* set = nullptr;
  REQUIRE_OK(fi_poll_open(node.domain, &attr, &set));
  CHECK_OK(fi_poll_add(set, &node.cq->fid, 0));
  CHECK_OK(fi_poll_add(set, &counter->fid, 0));
  CHECK_RETURNS(fi_close(&set->fid), -FI_EBUSY);

  Op* op = rank() == 0 ? node.send(node.buffer(kLarge)) : node.recv(node.buffer(kLarge));
  std::vector<void*> missing{node.cq->fid.context, counter->fid.context};
  const auto both_reported = [&] {
    std::array<void*, 2> contexts{};
    const int count = fi_poll(set, contexts.data(), contexts.size());
    CHECK(count >= 0);
    for (int i = 0; i < count; ++i) std::erase(missing, contexts.at(i));
    return missing.empty();
  };
  idle_until(both_reported, "fi_poll to report both members");
  await(op);

  CHECK_OK(fi_poll_del(set, &node.cq->fid, 0));
  CHECK_OK(fi_poll_del(set, &counter->fid, 0));
  CHECK_OK(fi_close(&set->fid));
}

SCENARIO(poll_set, finds_a_counter_that_other_sets_have_reported, .sides = {1}) {
  fid_wait* waits = nullptr;
  fid_cntr* sent = nullptr;
  Node node({.caps = FI_MSG}, {.before_enable = [&](Node& opening) {
              fi_wait_attr wait_attr{.wait_obj = FI_WAIT_UNSPEC};
              REQUIRE_OK(fi_wait_open(opening.fabric, &wait_attr, &waits));
              fi_cntr_attr attr{.wait_obj = FI_WAIT_SET, .wait_set = opening.own(waits)};
              REQUIRE_OK(fi_cntr_open(opening.domain, &attr, &sent, nullptr));
              opening.bind(opening.ep, &opening.own(sent)->fid, FI_SEND);
            }});
  std::array<fid_poll*, 2> sets{};
  for (fid_poll*& set : sets) {
    fi_poll_attr attr{};
    REQUIRE_OK(fi_poll_open(node.domain, &attr, &set));
    CHECK_OK(fi_poll_add(set, &sent->fid, 0));
  }
  await_all({node.recv(node.buffer(8)), node.send(node.buffer(8))});
  CHECK_OK(fi_wait(waits, -1));
  for (fid_poll* set : sets) {
    void* context = nullptr;
    CHECK_RETURNS(fi_poll(set, &context, 1), 1);
    CHECK_OK(fi_poll_del(set, &sent->fid, 0));
    CHECK_OK(fi_close(&set->fid));
  }
}

SCENARIO(wait_set, hears_a_signal_to_its_queue, .sides = {1}) {
  Domain domain({.caps = FI_MSG});
  fi_wait_attr wait_attr{.wait_obj = FI_WAIT_UNSPEC};
  fid_wait* set = nullptr;
  REQUIRE_OK(fi_wait_open(domain.fabric, &wait_attr, &set));
  CHECK_OK(fi_cq_signal(domain.open_raw_cq({.wait_obj = FI_WAIT_SET, .wait_set = domain.own(set)})));
  CHECK_OK(fi_wait(set, -1));
  CHECK_RETURNS(fi_wait(set, 0), -FI_ETIMEDOUT);
}

SCENARIO(poll_set, finds_a_counter_that_is_back_at_its_old_value, .sides = {1}) {
  fid_cntr* sent = nullptr;
  Node node({.caps = FI_MSG}, {.before_enable = [&](Node& opening) { sent = opening.count(FI_SEND); }});
  fi_poll_attr attr{};
  fid_poll* set = nullptr;
  REQUIRE_OK(fi_poll_open(node.domain, &attr, &set));
  CHECK_OK(fi_poll_add(set, &sent->fid, 0));
  for (int lap = 0; lap < 2; ++lap) {
    CHECK_OK(fi_cntr_set(sent, 0));
    await_all({node.recv(node.buffer(8)), node.send(node.buffer(8))});
    await_count(sent, 1);
    void* context = nullptr;
    CHECK_RETURNS(fi_poll(set, &context, 1), 1);
  }
  CHECK_OK(fi_poll_del(set, &sent->fid, 0));
  CHECK_OK(fi_close(&set->fid));
}

}  // namespace
}  // namespace weft::check
