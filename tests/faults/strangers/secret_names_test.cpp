// An endpoint with default settings admits only peers that were given its name.
#include <gmock/gmock.h>

#include "fixture/node.h"

namespace weft::faults {
namespace {

using testing::HasSubstr;

// As an MPI library opens one: with no format, node or port. It must be the first node of its process.
Node::Options by_default(Node::Options options = {}) {
  set("FI_TCP_IFACE", "lo");
  options.provider = "weft";
  options.host = nullptr;
  return options;
}

// The same card with the socket address alone, which is all that a port scan finds.
Card host_and_port_of(const Node& node, Card card) {
  fi_av_attr attr{};
  fid_av* vector = nullptr;
  EXPECT_EQ(fi_av_open(node.domain(), &attr, &vector, nullptr), 0);
  std::array<char, 128> text{};
  size_t size = text.size();
  const std::string whole = fi_av_straddr(vector, card.name.data(), text.data(), &size);
  fi_addr_t index = FI_ADDR_NOTAVAIL;
  EXPECT_EQ(fi_av_insertsvc(vector, whole.substr(0, whole.find('?')).c_str(), nullptr, &index, 0, nullptr),
            1);
  EXPECT_EQ(fi_av_lookup(vector, index, card.name.data(), &card.name_size), 0);
  EXPECT_EQ(fi_close(&vector->fid), 0);
  return card;
}

// The provider is the dialer's, which decides whether it comes through shm or tcp.
using SecretNames = OnProvider;

TEST_P(SecretNames, HostAndPortAreNotEnough) {
  const Mailbox box;
  const Cue over;
  const Process rank([&] {
    Node node(by_default({.region_size = kKiB}));
    box.put(node.card());
    node.serve_until(over);
    node.complete(node.receive(FI_ADDR_UNSPEC, 1));
    EXPECT_FALSE(node.has_message(0));
  });
  Process([&] {
    Node node(provider());
    const Card card = box.get();
    const fi_addr_t door = node.meet(host_and_port_of(node, card));
    const auto expect_refused = [&](const Op& operation) {
      EXPECT_EQ(node.wait(operation), FI_EKEYREJECTED);
      EXPECT_THAT(operation->cause, HasSubstr("host and port are not enough"));
    };
    expect_refused(node.send(door, 0));
    expect_refused(node.send(door, 0, 8, FI_DELIVERY_COMPLETE));
    expect_refused(node.write_bytes(door, card, pattern(9, kKiB)));
    expect_refused(node.read(door, card, kKiB));

    const fi_addr_t peer = node.meet(card);
    node.complete(node.read(peer, card, kKiB));
    node.complete(node.send(peer, 1, 8, FI_DELIVERY_COMPLETE));
  }).join();
  over.give();
}

TEST_P(SecretNames, AWrongOneIsAnErrorEntryEvenIfTheSendHasCompleted) {
  const Mailbox box;
  const Cue over;
  const Process rank([&] {
    Node node(by_default());
    box.put(node.card());
    node.serve_until(over);
    EXPECT_FALSE(node.has_message(0));
  });
  Process([&] {
    std::string reason;
    const auto on_loss = [&](int error, const std::string& cause) {
      EXPECT_EQ(error, FI_EKEYREJECTED);
      reason = cause;
    };
    Node node({.provider = provider(), .on_loss = on_loss});
    Card card = box.get();
    card.name[card.name_size - 2] ^= 1;  // the last byte of the secret
    const Op send = node.send(node.meet(card), 0);
    if (node.wait(send) != 0) on_loss(send->error, send->cause);
    node.serve_until([&] { return !reason.empty(); });
    EXPECT_THAT(reason, HasSubstr("only peers that were given its name"));
  }).join();
  over.give();
}

TEST_P(SecretNames, AServerOnAPlainPortCanDialBack) {
  const Mailbox server_box, client_box;
  const Process server([&] {
    Node node(provider());
    server_box.put(node.card());
    const fi_addr_t peer = node.meet(client_box.get());
    node.complete(node.send(peer, 1, 8, FI_DELIVERY_COMPLETE));
    node.complete(node.receive(peer, 2));
  });
  const Process client([&] {
    Node node(by_default());
    client_box.put(node.card());
    const fi_addr_t peer = node.meet(server_box.get());
    node.complete(node.receive(peer, 1));
    node.complete(node.send(peer, 2, 8, FI_DELIVERY_COMPLETE));
  });
}

TEST_P(SecretNames, HostAndPortMakeNoConnectionRequest) {
  const Process actor([] {
    Node server(by_default({.connected = true}));
    const Card card = server.listen();
    Node client({.provider = provider(), .connected = true});
    client.connect(host_and_port_of(client, card));
    const Event event = client.next_event();
    EXPECT_EQ(event.error, FI_EKEYREJECTED);
    EXPECT_THAT(event.cause, HasSubstr("host and port are not enough"));
    EXPECT_FALSE(server.has_request());

    client.connect(card);
    EXPECT_EQ(server.accept(), 0);
    client.expect_event(FI_CONNECTED);
  });
}

ON_PROVIDERS(SecretNames, "tcp", "weft");

TEST(SecretNamesOfEndpoints, DifferAndFitTheApisLimit) {
  const Process actor([] {
    Node first(by_default());
    Node second(by_default());
    const Card one = first.card();
    const Card other = second.card();
    ASSERT_LE(one.name_size, size_t{FI_NAME_MAX});
    ASSERT_EQ(one.name_size, other.name_size);
    // Of 16 random bytes, hardly any agree. The ports account for two at most.
    size_t differing = 0;
    for (size_t i = 0; i < one.name_size; ++i) differing += one.name[i] != other.name[i] ? 1 : 0;
    EXPECT_GE(differing, 11U);
  });
}

}  // namespace
}  // namespace weft::faults
