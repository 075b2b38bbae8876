// Long runs of injected writes and atomics that are alike, which a provider may send in a shorter form.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr uint64_t kInjects = 900;

// Most injects are like the one before.  Every so often the size or the region changes.
struct Step {
  explicit Step(uint64_t index)
      : size(index / 11 % 5 == 4 ? 4 : 8),
        window(index < kInjects / 2 ? index / 7 % 2 : 0),
        offset(8 * index) {}

  size_t size;
  size_t window;
  uint64_t offset;
};

void without_receives_for_data(fi_info& wanted) { wanted.mode &= ~FI_RX_CQ_DATA; }

SCENARIO(rma, run_of_injects, .connected = true) {
  fid_cntr* written = nullptr;
  Node node({.caps = FI_MSG | FI_RMA},
            {.before_enable = [&](Node& opening) { written = opening.count(FI_WRITE); }});
  const std::array windows{node.window(8 * kInjects), node.window(8 * kInjects)};
  node.round_trip();
  const Buffer source = node.filled(8 * kInjects, 1);
  for (uint64_t index = 0; index < kInjects && rank() == 0; ++index) {
    const Step step(index);
    const Remote to = windows[step.window].remote + step.offset;
    POST(fi_inject_write(node.ep, source.data + step.offset, step.size, to.peer, to.addr, to.key));
  }
  if (rank() == 0) await_count(written, kInjects);
  settle();
  CHECK_EQ(fi_cntr_read(written), rank() == 0 ? kInjects : 0);
  for (uint64_t index = 0; index < kInjects && rank() == 1; ++index) {
    const Step step(index);
    const Buffer word = windows[step.window].local.slice(step.offset, 8);
    word.first(step.size).expect(1, step.offset);
    word.from(step.size).expect_blank();
    windows[1 - step.window].local.slice(step.offset, 8).expect_blank();
  }
}

SCENARIO(rma, run_of_injects_with_data) {
  Node node({.caps = FI_RMA, .order = FI_ORDER_RMA_WAW, .cq_data = 8, .hints = without_receives_for_data});
  const Window window = node.window(8 * kInjects);
  const auto data_of = [](uint64_t index) { return index % 50 == 49 ? index << 32 : index; };
  const Buffer source = node.filled(8 * kInjects, 1);
  for (uint64_t index = 0; index < kInjects; ++index) {
    const Remote to = window.remote + 8 * index;
    if (rank() == 0) {
      POST(
          fi_inject_writedata(node.ep, source.data + 8 * index, 8, data_of(index), to.peer, to.addr, to.key));
    } else {
      CHECK_EQ(await(unsolicited()).data, data_of(index));
      window.local.slice(8 * index, 8).expect(1, 8 * index);
    }
    if (index == 0) meet();
  }
}

SCENARIO(atomic, run_of_injects) {
  Node node({.caps = FI_ATOMIC, .order = FI_ORDER_ATOMIC_WAW | FI_ORDER_ATOMIC_RAW});
  const Window window = node.window(16);
  window.local.put(0, std::array<uint64_t, 2>{});
  meet();
  if (rank() == 1) return;
  std::array<uint64_t, 2> expected{};
  for (uint64_t index = 0; index < kInjects; ++index) {
    const fi_op op = index / 13 % 2 == 0 ? FI_SUM : FI_BXOR;
    const Remote to = window.remote + 8 * (index % 2);
    POST(fi_inject_atomic(node.ep, &index, 1, to.peer, to.addr, to.key, FI_UINT64, op));
    uint64_t& value = expected[index % 2];
    value = op == FI_SUM ? value + index : value ^ index;
  }
  const Buffer result = node.buffer(16);
  const Remote& from = window.remote;
  Op* read = new_op();
  POST(fi_fetch_atomic(node.ep, result.data, 2, result.desc, result.data, result.desc, from.peer, from.addr,
                       from.key, FI_UINT64, FI_ATOMIC_READ, read));
  await(read);
  CHECK_EQ(result.get<uint64_t>(0), expected[0]);
  CHECK_EQ(result.get<uint64_t>(1), expected[1]);
}

SCENARIO(promise, each_inject_of_a_run_fails_alone) {
  constexpr uint64_t kWrongEvery = 100;
  fid_cntr* written = nullptr;
  Node node({.caps = FI_MSG | FI_RMA},
            {.before_enable = [&](Node& opening) { written = opening.count(FI_WRITE); }});
  const Window window = node.window(8 * kInjects);
  node.round_trip();
  const Buffer source = node.filled(8 * kInjects, 1);
  const auto is_wrong = [](uint64_t index) { return index % kWrongEvery == kWrongEvery / 2; };
  for (uint64_t index = 0; index < kInjects && rank() == 0; ++index) {
    const Remote to = window.remote + 8 * (is_wrong(index) ? kInjects : index);
    POST(fi_inject_write(node.ep, source.data + 8 * index, 8, to.peer, to.addr, to.key));
  }
  if (rank() == 0) {
    for (uint64_t wrong = 0; wrong < kInjects / kWrongEvery; ++wrong) await_error(unsolicited(), FI_EACCES);
    until([&] { return fi_cntr_read(written) == kInjects - kInjects / kWrongEvery; }, "the other injects");
    CHECK_EQ(fi_cntr_readerr(written), kInjects / kWrongEvery);
  }
  meet();
  for (uint64_t index = 0; index < kInjects && rank() == 1; ++index) {
    const Buffer word = window.local.slice(8 * index, 8);
    is_wrong(index) ? word.expect_blank() : word.expect(1, 8 * index);
  }
}

// The target's last call is the one that shows it the write.
SCENARIO(promise, an_idle_target_answers_an_inject) {
  Node node({.caps = FI_MSG | FI_RMA | FI_FENCE, .cq_data = 4, .hints = without_receives_for_data});
  const Remote to = node.window(8).remote;
  for (uint64_t round = 0; round < 20; ++round) {
    node.round_trip();
    if (rank() == 0) {
      POST(fi_inject_writedata(node.ep, &round, 8, round, to.peer, to.addr, to.key));
      await(node.send(node.filled(8, 1), {.flags = FI_FENCE | FI_INJECT_COMPLETE}));
    } else {
      CHECK_EQ(await(unsolicited()).data, round);
    }
    meet_idle();
    if (rank() == 1) node.recv_pattern(8, 1);
  }
}

SCENARIO(promise, an_applied_inject_is_not_reported_lost) {
  Node node({.caps = FI_MSG | FI_RMA | FI_DIRECTED_RECV, .cq_data = 4, .hints = without_receives_for_data});
  const Remote to = node.window(8).remote;
  for (int round = 0; round < 20; ++round) node.round_trip();
  if (rank() == 1) {
    await(unsolicited());
    vanish();
  }
  Op* until_death = node.recv(node.buffer(8), {.peer = node.peer});
  const uint64_t word = 1;
  POST(fi_inject_writedata(node.ep, &word, 8, 1, to.peer, to.addr, to.key));
  await_error(until_death, FI_ECONNRESET);
  expect_no_stray_completions();
}

SCENARIO(promise, death_ends_every_inject_of_a_run) {
  constexpr uint64_t kBeforeDeath = 100;
  fid_cntr* written = nullptr;
  Node node({.caps = FI_MSG | FI_RMA},
            {.before_enable = [&](Node& opening) { written = opening.count(FI_WRITE); }});
  const Remote to = node.window(8).remote;
  node.round_trip();
  meet();
  for (uint64_t index = 0; index < kBeforeDeath && rank() == 0; ++index)
    POST(fi_inject_write(node.ep, &index, 8, to.peer, to.addr, to.key));
  meet_idle();
  if (rank() == 1) vanish();
  until([&] { return fi_cntr_read(written) + fi_cntr_readerr(written) == kBeforeDeath; }, "every inject");
  for (uint64_t failed = fi_cntr_readerr(written); failed > 0; --failed) await_any(unsolicited());
}

}  // namespace
}  // namespace weft::check
