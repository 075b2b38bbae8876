// Remote CQ data for a program that takes no entries.
#include <rdma/fi_rma.h>

#include "engine/wire/limits.h"
#include "fixture/node.h"

namespace weft::faults {
namespace {

using UnreadEntries = OnProvider;

TEST_P(UnreadEntries, HoldTheirSenderAtTheBoundAndNoneIsLost) {
  if (kThreadSanitizer || (kSanitized && provider() != "shm"))
    GTEST_SKIP() << "a million writes take a sanitizer too long";
  constexpr uint64_t kMost = limits::kUnreadEntries + limits::kUnreadEntries / 4;
  const Mailbox box;
  const Cue held, drained;
  const Shared<uint64_t> accepted;
  const Process target([&] {
    Node node({.provider = provider(), .region_size = kKiB});
    box.put(node.card());
    repeat_until([&] { return fi_cq_read(node.queue(), nullptr, 0), held.given(); });
    uint64_t next = 0;
    repeat_until([&] {
      std::array<fi_cq_tagged_entry, 256> entries;
      const ssize_t count = fi_cq_read(node.queue(), entries.data(), entries.size());
      for (ssize_t i = 0; i < count; ++i) {
        if (entries[i].data != next++) give_up("an entry is missing");
      }
      return next == *accepted;
    });
    drained.give();
  });
  const Process initiator([&] {
    Node node(provider());
    const Card card = box.get();
    const fi_addr_t peer = node.meet(card);
    const auto write = [&] {
      const uint64_t word = *accepted;
      return fi_inject_writedata(node.endpoint(), &word, sizeof word, word, peer, card.region_address,
                                 card.region_key);
    };
    // Below the bound, nothing may hold it.
    for (int refusals = 0; refusals < 100; node.progress(1ms)) {
      for (; write() == 0; refusals = 0) ASSERT_LT(++*accepted, kMost);
      refusals += *accepted >= limits::kUnreadEntries ? 1 : 0;
    }
    held.give();
    node.serve_until(drained);
  });
}

ON_EVERY_TRANSPORT(UnreadEntries);

}  // namespace
}  // namespace weft::faults
