// Which transport carries a message, as the kernel's counters tell it.
#include <fmt/format.h>

#include "fixture/hosts.h"
#include "fixture/node.h"

namespace weft::faults {
namespace {

constexpr int kRanks = 4;
constexpr size_t kSize = 256 * kKiB;

int host_of(int rank) { return rank / 2; }

// Two hosts with two processes each, and a message from each process to each other, one at a time.
// Returns what carried them, with a row for each sender.
std::string survey(const std::string& provider) {
  const TwoHosts hosts;
  const std::array<Mailbox, kRanks> boxes;
  const Cue turn, done;
  const auto each_message = [](const std::function<void(int number, int from, int to)>& step) {
    for (int pair = 0, number = 0; pair < kRanks * kRanks; ++pair) {
      if (pair / kRanks != pair % kRanks) step(++number, pair / kRanks, pair % kRanks);
    }
  };
  const auto play = [&](int rank) {
    (host_of(rank) == 0 ? hosts.east : hosts.west).enter();
    Node node({.provider = provider, .host = nullptr});
    boxes[rank].put(node.card());
    for (const Mailbox& box : boxes) node.meet(box.get());
    each_message([&](int number, int from, int to) {
      node.serve_until(turn, number);
      if (rank == from) node.complete(node.send(to, number, kSize, FI_DELIVERY_COMPLETE));
      if (rank == to) node.complete(node.receive(from, number, kSize));
      done.give();
    });
  };
  const std::array ranks{Process([&] { play(0); }), Process([&] { play(1); }), Process([&] { play(2); }),
                         Process([&] { play(3); })};

  const auto on_cable = [&] { return hosts.east.bytes_through(TwoHosts::kCable); };
  const auto on_loopback = [&] { return hosts.east.bytes_through("lo") + hosts.west.bytes_through("lo"); };
  std::string routes;
  each_message([&](int number, int from, int to) {
    const uint64_t cable = on_cable();
    const uint64_t loopback = on_loopback();
    turn.give();
    done.await(number * kRanks);
    const char* route = on_cable() - cable >= kSize ? "cable"
                        : on_loopback() != loopback ? "loopback"
                                                    : "memory";
    routes += fmt::format("{}>{} {}{}", from, to, route, number % (kRanks - 1) == 0 ? "\n" : ", ");
  });
  return routes;
}

class Routes : public testing::Test {
  void SetUp() override {
    if (!can_make_namespaces()) GTEST_SKIP() << "this needs root or unprivileged user namespaces";
  }
};

TEST_F(Routes, WeftUsesSharedMemoryWithinAHostAndTcpBetween) {
  EXPECT_EQ(survey("weft"),
            "0>1 memory, 0>2 cable, 0>3 cable\n"
            "1>0 memory, 1>2 cable, 1>3 cable\n"
            "2>0 cable, 2>1 cable, 2>3 memory\n"
            "3>0 cable, 3>1 cable, 3>2 memory\n");
}

TEST_F(Routes, TcpUsesTheNetworkEverywhere) {
  EXPECT_EQ(survey("tcp"),
            "0>1 loopback, 0>2 cable, 0>3 cable\n"
            "1>0 loopback, 1>2 cable, 1>3 cable\n"
            "2>0 cable, 2>1 cable, 2>3 loopback\n"
            "3>0 cable, 3>1 cable, 3>2 loopback\n");
}

}  // namespace
}  // namespace weft::faults
