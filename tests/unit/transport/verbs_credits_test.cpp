#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>

#include "transport/verbs/credits.h"

namespace weft::verbs {
namespace {

// One end of a link, as far as flow control goes.
struct Side {
  explicit Side(uint32_t window) : credits(window, Credits::kSmallestWindow), posted(window) {}

  bool send_to(Side& peer) {
    if (waiting == 0 && credits.update_due()) waiting = 1;
    if (waiting == 0 || !credits.may_send()) return false;
    RC_ASSERT(peer.posted > 0U);
    --peer.posted;
    peer.arrived.push_back(credits.spend(--waiting));
    return true;
  }

  bool receive() {
    if (arrived.empty()) return false;
    const PacketHeader header = arrived.front();
    arrived.pop_front();
    credits.on_packet(header);
    const uint32_t loan = header.starved != 0 ? credits.wanted_loan() : 0;
    posted += 1 + loan - header.repaid;
    credits.on_reposted(1);
    credits.lend(loan);
    return true;
  }

  Credits credits;
  uint32_t posted;
  size_t waiting = 0;
  std::deque<PacketHeader> arrived;
};

RC_GTEST_PROP(VerbsCredits, NeverOverrunNeverStallAndFallSilent, ()) {
  const auto window = rc::gen::inRange(Credits::kSmallestWindow, Credits::kLargestWindow + 1);
  std::array sides{Side(*window), Side(*window)};
  sides[0].credits.on_hello(sides[1].credits.hello());
  sides[1].credits.on_hello(sides[0].credits.hello());

  const auto step = rc::gen::resize(100, rc::gen::inRange(0, 14));
  for (const int choice : *rc::gen::scale(10, rc::gen::container<std::vector<int>>(step))) {
    Side& side = sides[choice % 2];
    switch (choice / 2) {
      case 0: side.waiting += 3; break;
      case 1: side.credits.repay_loan(); break;
      case 2:
      case 3: side.receive(); break;
      default: side.send_to(sides[1 - choice % 2]);
    }
  }

  int steps = 0;
  while (sides[0].send_to(sides[1]) || sides[1].send_to(sides[0]) || sides[0].receive() ||
         sides[1].receive()) {
    RC_ASSERT(++steps < 100'000);
  }
  RC_ASSERT(sides[0].waiting + sides[1].waiting == 0U);
}

TEST(VerbsCredits, RefuseAPeerThatSendsWithoutThem) {
  Credits credits(4, 4);
  for (int packet = 0; packet < 4; ++packet) credits.on_packet({});
  EXPECT_THROW(credits.on_packet({}), Failure);
  EXPECT_THROW(Credits(4, 4).on_packet({.repaid = 1}), Failure);
  EXPECT_THROW(Credits(4, 4).on_hello({.credits = 1, .own_credits = 1}), Failure);
}

}  // namespace
}  // namespace weft::verbs
