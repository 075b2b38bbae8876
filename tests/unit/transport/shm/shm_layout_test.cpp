// How the ends of a shm link agree on the layout of their segment. The test plays one end.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/event/poller.h"
#include "transport/shm/shm_link.h"
#include "transport/sockets_linux.h"

namespace weft::shm::layout_test {
namespace {

using testing::HasSubstr;

constexpr LayoutOffer kDisjoint{kNewestLayout + 1, kNewestLayout + 5, 0};

class ShmLayout : public testing::Test, LinkUser {
 protected:
  ShmLayout() {
    std::array<int, 2> pair{-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.data());
    links_end = Descriptor(pair[0], "socketpair");
    our_end = Descriptor(pair[1], "socketpair");
  }

  // Has a new link accept a segment of ours.
  Segment dial(const LayoutOffer& offer, size_t file_size = sizeof(Layout)) {
    const Descriptor file(memfd_create("test", MFD_ALLOW_SEALING), "memfd_create");
    EXPECT_EQ(ftruncate(file.get(), static_cast<off_t>(file_size)), 0);
    EXPECT_EQ(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK), 0);
    Segment segment(file);
    segment->sides[0].offer = offer;
    const Greeting greeting{.offer = offer};
    iovec data = as_iovec(bytes_of(greeting));
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data()};
    set_control(message, SOL_SOCKET, SCM_RIGHTS, file.get());
    EXPECT_GT(sendmsg(our_end.get(), &message, 0), 0);
    link.emplace(poller, std::move(links_end)).attach(*this);
    link->receive();
    return segment;
  }

  // Has a new link dial us, and refuses it without reading its greeting.
  void refuse_with(const Greeting& refusal) {
    link.emplace(poller, Address::named("peer"),
                 ConnectAttempt{ConnectAttempt::kConnected, std::move(links_end)}, Clock::duration())
        .attach(*this);
    ASSERT_GT(send(our_end.get(), &refusal, sizeof refusal, 0), 0);
    our_end = {};
    poller.sweep();
  }

  void expect_end_naming_both_ranges() const {
    EXPECT_THAT(cause,
                HasSubstr(fmt::format("versions {} to {} and this library knows {} to {}", kDisjoint.oldest,
                                      kDisjoint.newest, kOldestLayout, kNewestLayout)));
  }

  Poller poller;
  Descriptor links_end;
  Descriptor our_end;
  std::optional<ShmLink> link;
  std::string cause;
  std::array<std::byte, 8> buffer{};

 private:
  void on_frame(Bytes /*header*/, Bytes /*payload*/) override {}
  void on_room() override {}
  void on_end(const Failure& failure) noexcept override { cause = failure.what(); }
};

TEST_F(ShmLayout, ANewerDialerIsAcceptedAndShownOurOffer) {
  const Segment segment = dial({kNewestLayout, kNewestLayout + 3, ~0U}, 2 * sizeof(Layout));
  EXPECT_EQ(cause, "");
  EXPECT_EQ(segment->sides[1].offer.newest, kNewestLayout);
  EXPECT_EQ(segment->sides[1].offer.features, kCrossMemoryAttach);
}

TEST_F(ShmLayout, AFeatureIsUsedOnlyIfThePeerOffersIt) {
  if (!Neighbour(process_id()).is_observable()) GTEST_SKIP() << "this needs /proc";
  const Segment segment = dial(offer_with(0));
  EXPECT_EQ(link->expose(buffer), nullptr);
  segment->sides[0].offer = offer_with(kCrossMemoryAttach);
  EXPECT_NE(link->expose(buffer), nullptr);
}

TEST_F(ShmLayout, ADialerWithNoVersionInCommonIsRefusedAndToldOurs) {
  dial(kDisjoint);
  expect_end_naming_both_ranges();
  Greeting refusal{.offer = {}};
  ASSERT_EQ(recv(our_end.get(), &refusal, sizeof refusal, 0), ssize_t{sizeof refusal});
  EXPECT_EQ(refusal.offer.oldest, kOldestLayout);
  EXPECT_EQ(refusal.offer.newest, kNewestLayout);
}

// The acceptor has found no greeting, and is about to close the socket.
TEST_F(ShmLayout, ADialerThatWasTurnedAwayTakesNoFrame) {
  ASSERT_TRUE(turn_away_unless_greeted(our_end.get()));
  link.emplace(poller, Address::named("peer"),
               ConnectAttempt{ConnectAttempt::kConnected, std::move(links_end)}, Clock::duration());
  EXPECT_FALSE(link->send(buffer, {}, false));
}

TEST_F(ShmLayout, ADialerThatHasGreetedIsNotTurnedAway) {
  link.emplace(poller, Address::named("peer"),
               ConnectAttempt{ConnectAttempt::kConnected, std::move(links_end)}, Clock::duration());
  EXPECT_TRUE(link->send(buffer, {}, false));
  EXPECT_FALSE(turn_away_unless_greeted(our_end.get()));
}

TEST_F(ShmLayout, ARefusedDialerNamesBothLayouts) {
  refuse_with({.offer = kDisjoint});
  expect_end_naming_both_ranges();
}

TEST_F(ShmLayout, ARefusedDialerNamesBothWireVersions) {
  refuse_with({.preamble = {.version = 99}});
  EXPECT_THAT(cause, HasSubstr(fmt::format("version 99 and this library speaks {}", kWireVersion)));
}

}  // namespace
}  // namespace weft::shm::layout_test
