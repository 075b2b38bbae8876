// Authorisation keys and region keys.
#include <gmock/gmock.h>

#include <set>

#include "fixture/node.h"

namespace weft::faults {
namespace {

using Keys = OnProvider;

TEST_P(Keys, OnlyAPeerWithTheSameKeyIsHeard) {
  const Mailbox keyed_box, open_box;
  const Cue over;
  const auto serve = [&](const Mailbox& box, const std::string& key, uint64_t admitted) {
    Node node({.provider = provider(), .auth_key = key});
    box.put(node.card());
    node.serve_until(over);
    node.complete(node.receive(FI_ADDR_UNSPEC, admitted));
    EXPECT_FALSE(node.has_message(0));
  };
  const Process keyed([&] { serve(keyed_box, "the right key", 1); });
  const Process open([&] { serve(open_box, "", 2); });

  const auto try_with = [&](const Mailbox& box, const std::string& key, uint64_t tag) {
    Node node({.provider = provider(), .auth_key = key});
    const Op send = node.send(node.meet(box.get()), tag, 8, FI_DELIVERY_COMPLETE);
    EXPECT_EQ(node.wait(send), tag == 0 ? FI_EKEYREJECTED : 0) << "with '" << key << "': " << send->cause;
    EXPECT_THAT(send->cause, testing::HasSubstr(tag == 0 ? "key" : ""));
  };
  Process([&] {
    for (const char* key : {"", "the wrong key", "the right ke"}) try_with(keyed_box, key, 0);
    try_with(open_box, "the right key", 0);
    try_with(open_box, "", 2);
  }).join();
  Process([&] {
    set("FI_WEFT_AUTH_KEY", "the right key");
    try_with(keyed_box, "", 1);
  }).join();
  over.give();
}

TEST_P(Keys, OfRegionsFollowNoPattern) {
  constexpr int kRegions = 512;
  const Shared<std::array<uint64_t, 2 * kRegions>> keys;
  for (int process = 0; process < 2; ++process) {
    const Process owner([&] {
      const Node node(provider());
      for (int i = 0, memory = 0; i < kRegions; ++i) {
        fid_mr* region = nullptr;
        ASSERT_EQ(fi_mr_reg(node.domain(), &memory, sizeof memory, FI_REMOTE_READ, 0, 0, 0, &region, nullptr),
                  0);
        (*keys)[process * kRegions + i] = fi_mr_key(region);
        ASSERT_EQ(fi_close(&region->fid), 0);
      }
    });
  }
  EXPECT_EQ(std::set(keys->begin(), keys->end()).size(), keys->size());
  // From one key to the next, a random bit changes 512 times give or take 16.
  int random_bits = 0;
  for (int bit = 0; bit < 64; ++bit) {
    int changes = 0;
    for (size_t i = 1; i < keys->size(); ++i)
      changes += static_cast<int>(((*keys)[i] ^ (*keys)[i - 1]) >> bit & 1);
    random_bits += std::abs(changes - kRegions) < 128 ? 1 : 0;
  }
  EXPECT_GE(random_bits, 63);
}

TEST_P(Keys, AGuessOpensNoRegion) {
  const Mailbox box;
  const Cue over;
  const Process owner([&] {
    Node node({.provider = provider(), .region_size = kKiB});
    box.put(node.card());
    node.serve_until(over);
  });
  const Process guesser([&] {
    Node node(provider());
    const Card card = box.get();
    const fi_addr_t peer = node.meet(card);
    for (int bit = 0; bit < 64; ++bit) {
      Card guess = card;
      guess.region_key ^= uint64_t{1} << bit;
      EXPECT_EQ(node.wait(node.read(peer, guess, kKiB)), FI_EKEYREJECTED);
    }
    node.complete(node.read(peer, card, kKiB));
    over.give();
  });
}

TEST_P(Keys, ARegionWithAnAuthorisationKeyIsServedOnlyUnderThatKey) {
  for (const std::string endpoints : {"", "another key", "the region's key"}) {
    SCOPED_TRACE("the endpoints have '" + endpoints + "'");
    const Mailbox box;
    const Cue over;
    const Process owner([&] {
      Node node({.provider = provider(), .auth_key = endpoints});
      std::string key = "the region's key";
      std::vector<char> memory(2 * kKiB);
      const iovec piece{memory.data(), memory.size()};
      fi_mr_attr attr{};
      attr.mr_iov = &piece;
      attr.iov_count = 1;
      attr.access = FI_REMOTE_WRITE;
      attr.auth_key = reinterpret_cast<uint8_t*>(key.data());
      attr.auth_key_size = key.size();
      fid_mr* region = nullptr;
      ASSERT_EQ(fi_mr_regattr(node.domain(), &attr, 0, &region), 0);
      Card card = node.card();
      card.region_key = fi_mr_key(region);
      box.put(card);
      node.serve_until(over);
      EXPECT_EQ(memory != std::vector<char>(memory.size()), endpoints == key);
      EXPECT_EQ(fi_close(&region->fid), 0);
    });
    const Process writer([&] {
      Node node({.provider = provider(), .auth_key = endpoints});
      const Card card = box.get();
      EXPECT_EQ(node.wait(node.write(node.meet(card), card, kKiB)),
                endpoints == "the region's key" ? 0 : FI_EKEYREJECTED);
      over.give();
    });
  }
}

// The region itself allows everything.
TEST_P(Keys, OpenNoRegionBeyondTheEndpointsCapabilities) {
  for (const uint64_t caps :
       {uint64_t{0}, uint64_t{FI_RMA | FI_READ | FI_WRITE}, uint64_t{FI_RMA | FI_REMOTE_READ}}) {
    SCOPED_TRACE(caps);
    const Mailbox box;
    const Cue over;
    const Process owner([&] {
      Node node({.provider = provider(), .one_sided = caps, .region_size = kKiB});
      box.put(node.card());
      node.serve_until(over);
    });
    const Process initiator([&] {
      Node node(provider());
      const Card card = box.get();
      const fi_addr_t peer = node.meet(card);
      // The first read makes the key a recent one, for which writes have a quick path. The second shows that
      // nothing was written.
      for (int round = 0; round < 2; ++round) {
        EXPECT_EQ(node.wait(node.read(peer, card, kKiB)), (caps & FI_REMOTE_READ) != 0 ? 0 : FI_EACCES);
        for (const size_t size : {size_t{0}, size_t{8}, kKiB}) {
          const Op write = node.write_bytes(peer, card, pattern(9, size));
          EXPECT_EQ(node.wait(write), FI_EACCES);
          EXPECT_THAT(write->cause, testing::HasSubstr("capability"));
        }
        EXPECT_EQ(node.wait(node.fetch_add(peer, card)), FI_EACCES);
      }
      over.give();
    });
  }
}

ON_EVERY_TRANSPORT(Keys);

using ConnectionKeys = OnProvider;

TEST_P(ConnectionKeys, OnlyAPeerWithTheSameKeyBecomesARequest) {
  const Process actor([] {
    for (const char* servers : {"", "the right key"}) {
      Node server({.provider = provider(), .connected = true, .auth_key = servers});
      const Card card = server.listen();
      for (const std::string clients : {"", "the wrong key", "the right key"}) {
        SCOPED_TRACE("the server has '" + std::string(servers) + "' and the client '" + clients + "'");
        Node client({.provider = provider(), .connected = true, .auth_key = clients});
        client.connect(card);
        if (clients == servers) {
          EXPECT_EQ(server.accept(), 0);
          server.expect_event(FI_CONNECTED);
          client.expect_event(FI_CONNECTED);
          continue;
        }
        const Event event = client.next_event();
        EXPECT_EQ(event.error, FI_EKEYREJECTED) << event.cause;
        EXPECT_THAT(event.cause, testing::HasSubstr("key"));
        EXPECT_FALSE(server.has_request());
      }
    }
  });
}

ON_EVERY_CONNECTED_TRANSPORT(ConnectionKeys);

}  // namespace
}  // namespace weft::faults
