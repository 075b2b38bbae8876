// What becomes of the notices that stand in for a collective operation's failed sends.
#include "engine/collective/messenger.h"

#include <gtest/gtest.h>

#include "engine/endpoint/endpoint.h"
#include "fuzz/puppet.h"

namespace weft::collective::messenger_test {
namespace {

class Notices : public testing::Test {
 protected:
  Notices() {
    endpoint_->directory.use_address_table(book_);
    queue_.attach(endpoint_->rx);
    endpoint_->peers().open(port_, port_.address());
    endpoint_->directory.route(book_.insert(partner_));
  }
  ~Notices() override {
    endpoint_.reset();
    fuzz::run_dry(poller_);
  }

  void queue_and_find_nobody(bool may_not_have_started) {
    messenger_.queue_notice(partner_.fingerprint(), {0, {}, Space::kCollective}, may_not_have_started);
    messenger_.probe_partners();
    ASSERT_NE(link, nullptr);
    link->refuse();
    fuzz::run_dry(poller_);
  }

  // An endpoint at the partner's address dials us. Returns how many notices it gets.
  int dial_in() {
    int notices = 0;
    endpoint_->peers().on_link(port_.open(false));
    link->on_send = [&](Bytes header, Bytes /*payload*/) {
      notices += wire::kind_of(header) == wire::Kind::kEager ? 1 : 0;
    };
    link->say(wire::encode(wire::hello(partner_, 1)), {});
    link->on_send = nullptr;
    link->hang_up();
    fuzz::run_dry(poller_);
    return notices;
  }

  fuzz::PuppetLink* link = nullptr;

 private:
  const Address partner_ = Address::named("partner");
  Poller poller_;
  fuzz::PuppetPort port_{poller_, kTcpTraits, false, link};
  AddressTable book_{0, false};
  RegionTable regions_;
  MatchQueue queue_{kCoreLog};
  std::optional<Endpoint> endpoint_{std::in_place, Endpoint::Options{.incarnation = 1}, regions_, kCoreLog};
  Messenger messenger_{endpoint_->peers(), endpoint_->initiator};
};

TEST_F(Notices, AreDroppedOnceAMemberIsFoundDead) {
  queue_and_find_nobody(false);
  EXPECT_EQ(dial_in(), 0);
}

TEST_F(Notices, WaitForAMemberOnlyUntilItHasStarted) {
  queue_and_find_nobody(true);
  EXPECT_EQ(dial_in(), 1);
  queue_and_find_nobody(true);
  EXPECT_EQ(dial_in(), 0);
}

}  // namespace
}  // namespace weft::collective::messenger_test
