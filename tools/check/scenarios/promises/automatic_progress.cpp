// FI_PROGRESS_AUTO: operations finish while the other side makes no call at all.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

SCENARIO(auto_progress, serves_rma, .connected = true) {
  Node node({.caps = FI_RMA, .progress = FI_PROGRESS_AUTO});
  const Window window = node.window(kLarge);
  meet_idle();
  for (const size_t size : kTypicalSizes) {
    if (rank() == 1) break;
    working_on_size(size);
    const Buffer back = node.buffer(size);
    await(node.write(node.filled(size, size), window.remote, FI_DELIVERY_COMPLETE));
    await(node.read(back, window.remote));
    back.expect(size);
  }
  meet_idle();
}

SCENARIO(auto_progress, serves_atomics_to_a_spinning_target) {
  Node node({.caps = FI_ATOMIC, .progress = FI_PROGRESS_AUTO});
  const Buffer memory = node.host_buffer(sizeof(uint64_t));
  auto* flag = &memory.at<uint64_t>();
  *flag = 0;
  const Remote to = node.trade(node.register_memory(memory, kRemoteAccess), node.base_of(memory));
  // The sides take turns, each waiting on its memory alone.
  for (uint64_t turn = 1; turn <= 10; ++turn) {
    const auto await_turn = [&] {
      idle_until([&] { return __atomic_load_n(flag, __ATOMIC_ACQUIRE) == turn; }, "the flag");
    };
    if (rank() == 1) await_turn();
    POST(fi_inject_atomic(node.ep, &turn, 1, to.peer, to.addr, to.key, FI_UINT64, FI_ATOMIC_WRITE));
    if (rank() == 0) await_turn();
  }
}

// First the receiver is idle, then the sender.
MESSAGE_SCENARIO(progress_without_calls) {
  Node node({.tx_flags = FI_DELIVERY_COMPLETE, .progress = FI_PROGRESS_AUTO});
  for (const int idler : {1, 0}) {
    const Buffer memory = rank() == 0 ? node.filled(8 * kMiB, idler) : node.buffer(8 * kMiB);
    Op* op = rank() == 0 ? node.send(memory) : node.recv(memory);
    if (rank() == idler) meet_idle();
    await(op);
    if (rank() != idler) meet();
    memory.expect(idler);
  }
}

}  // namespace
}  // namespace weft::check
