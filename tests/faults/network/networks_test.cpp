// Addresses and ports behave as with sockets, on hosts that have more than one network.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <netinet/tcp.h>
#include <rdma/fi_cm.h>

#include <cstring>
#include <set>

#include "fixture/hosts.h"
#include "fixture/node.h"

namespace weft::faults::networks_test {
namespace {

constexpr uint16_t kPort = 7471;

Card card_at(const char* host, uint16_t port = kPort) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port)};
  inet_pton(AF_INET, host, &address.sin_addr);
  Card card{.name_size = sizeof address};
  std::memcpy(card.name.data(), &address, sizeof address);
  return card;
}

std::string text_of(const void* socket_address) {
  sockaddr_in address{};
  std::memcpy(&address, socket_address, sizeof address);
  std::array<char, INET_ADDRSTRLEN> host{};
  return fmt::format("{}:{}", inet_ntop(AF_INET, &address.sin_addr, host.data(), host.size()),
                     ntohs(address.sin_port));
}

std::string own_name(const Node& node) {
  sockaddr_in address{};
  size_t size = sizeof address;
  EXPECT_EQ(fi_getname(&node.endpoint()->fid, &address, &size), 0);
  return text_of(&address);
}

// What the kernel says: whether a connection goes from one address to the other.
bool is_connected(const Card& from, const Card& to) {
  const auto field = [](const Card& card) {
    sockaddr_in address{};
    std::memcpy(&address, card.name.data(), sizeof address);
    return fmt::format("{:08X}:{:04X}", address.sin_addr.s_addr, ntohs(address.sin_port));
  };
  return occurrences(read_file("/proc/self/net/tcp"), fmt::format("{} {} 01", field(from), field(to))) == 1;
}

// An endpoint on the wildcard is named after 10.78.0.0/24, but only 10.79.0.0/24 has a route.
struct TwoNetworks : TwoHosts {
  TwoNetworks() {
    for (int number = 0; const Host* host : {&east, &west}) {
      host->run(
          fmt::format("ip address add 10.79.0.{}/24 dev {} && ip route del 10.78.0.0/24", ++number, kCable));
    }
  }

  const Card wildcard = card_at("0.0.0.0");
  const Card to_east = card_at("10.79.0.1");
  const Card to_west = card_at("10.79.0.2");
};

class InNamespaces : public OnProvider {
  void SetUp() override {
    if (!can_make_namespaces()) GTEST_SKIP() << "this needs root or unprivileged user namespaces";
  }
};

class WildcardPeers : public InNamespaces {
 protected:
  static Node::Options on(const Card& address) {
    return {.provider = provider(), .host = nullptr, .same_address_as = &address};
  }
};
ON_PROVIDERS(WildcardPeers, "tcp", "weft", "udp;ofi_rxd");

TEST_P(WildcardPeers, MatchReceivesThatAreDirectedAtTheirSecondAddress) {
  const TwoNetworks hosts;
  const Cue posted, done;
  const auto play = [&](const Host& host, const Card& other) {
    host.enter();
    Node node(on(hosts.wildcard));
    EXPECT_THAT(own_name(node), testing::StartsWith("10.78.0."));
    const fi_addr_t peer = node.meet(other);
    const Op received = node.receive(peer, 1);
    posted.give();
    posted.await(2);
    node.complete({node.send(peer, 1), received});
    done.give();
    node.serve_until(done, 2);
  };
  const Process east([&] { play(hosts.east, hosts.to_west); });
  const Process west([&] { play(hosts.west, hosts.to_east); });
}

TEST_P(WildcardPeers, MayBeInsertedAfterTheirMessageAndAreDialedWhereTheyWereInserted) {
  const TwoNetworks hosts;
  const Cue listening, received, restarted, done;
  const Process receiver([&] {
    hosts.east.enter();
    Node node(on(hosts.wildcard));
    listening.give();
    node.serve_until([&] { return node.has_message(1); });
    const fi_addr_t peer = node.meet(hosts.to_west);
    node.complete(node.receive(peer, 1));
    received.give();
    node.serve_until(restarted);
    // The first send may still meet the old session.
    repeat_until([&] { return node.wait(node.send(peer, 2, 8, FI_DELIVERY_COMPLETE)) == 0; });
    done.give();
  });
  const Process sender([&] {
    hosts.west.enter();
    listening.await();
    Node node(on(hosts.wildcard));
    node.complete(node.send(node.meet(hosts.to_east), 1));
    node.serve_until(received);
    node.reopen();
    restarted.give();
    node.complete(node.receive(FI_ADDR_UNSPEC, 2));
    node.serve_until(done);
  });
}

TEST_P(WildcardPeers, AreFoundDeadByThoseWhomTheyDialed) {
  const TwoNetworks hosts;
  const Cue listening, received, killed;
  const Process receiver([&] {
    hosts.east.enter();
    Node node(on(hosts.wildcard));
    const fi_addr_t peer = node.meet(hosts.to_west);
    listening.give();
    node.complete(node.receive(peer, 1));
    const Op never = node.receive(peer, 2);
    received.give();
    killed.await();
    // Over udp, only a packet brings the news at once.
    node.wait(node.send(peer, 3));
    EXPECT_EQ(node.wait(never), FI_ECONNRESET);
  });
  Process sender([&] {
    hosts.west.enter();
    listening.await();
    Node node(on(hosts.wildcard));
    node.complete(node.send(node.meet(hosts.to_east), 1, 8, FI_DELIVERY_COMPLETE));
    received.give();
    linger();
  });
  received.await(2);
  sender.kill();
  killed.give();
}

class Clients : public InNamespaces {
 protected:
  static Node::Options on(const Card* address) {
    return {.provider = provider(), .connected = true, .host = nullptr, .same_address_as = address};
  }

  // The client binds `source`, and both sides check the four addresses of the connection.
  static void connect_from(const Card& source, const Card& seen_as) {
    const TwoNetworks hosts;
    const Cue listening, done;
    const Process server([&] {
      hosts.east.enter();
      Node node(on(&hosts.wildcard));
      EXPECT_EQ(text_of(node.listen().name.data()), "10.78.0.1:7471");
      listening.give();
      EXPECT_EQ(text_of(node.request().src_addr), "10.79.0.1:7471");
      EXPECT_EQ(text_of(node.request().dest_addr), text_of(seen_as.name.data()));
      ASSERT_EQ(node.accept(), 0);
      EXPECT_EQ(own_name(node), "10.79.0.1:7471");
      EXPECT_TRUE(is_connected(hosts.to_east, seen_as));
      done.give();
      done.await(2);
    });
    const Process client([&] {
      hosts.west.enter();
      listening.await();
      Node node(on(&source));
      node.connect(hosts.to_east);
      node.expect_event(FI_CONNECTED);
      EXPECT_EQ(own_name(node), text_of(seen_as.name.data()));
      done.give();
      done.await(2);
    });
  }
};
ON_EVERY_CONNECTED_TRANSPORT(Clients);

TEST_P(Clients, ConnectFromTheirOwnAddress) {
  connect_from(card_at("10.79.0.2", 5000), card_at("10.79.0.2", 5000));
}

TEST_P(Clients, OnTheWildcardAreNamedAfterTheirRoute) {
  connect_from(card_at("0.0.0.0", 5000), card_at("10.79.0.2", 5000));
}

void confine_ports_to_two() {
  set("FI_TCP_PORT_LOW_RANGE", "7000");
  set("FI_TCP_PORT_HIGH_RANGE", "7001");
}

TEST_P(Clients, TakeNoPortOfTheRange) {
  const Host host;
  const Process actor([&] {
    host.enter();
    confine_ports_to_two();
    Node server({.provider = provider(), .connected = true});
    const Card card = server.listen();
    EXPECT_THAT(text_of(card.name.data()), testing::MatchesRegex("127.0.0.1:700[01]"));
    std::deque<Node> clients;
    for (int i = 0; i < 4; ++i) {
      clients.emplace_back(Node::Options{.provider = provider(), .connected = true}).connect(card);
      ASSERT_EQ(server.accept(), 0);
      clients.back().expect_event(FI_CONNECTED);
    }
  });
}

class PortRange : public InNamespaces {};
ON_PROVIDERS(PortRange, "tcp");

// The server hangs up first, so each job leaves its port in TIME_WAIT.
TEST_P(PortRange, ServesOneJobAfterAnother) {
  const Host host;
  const Process actor([&] {
    host.enter();
    confine_ports_to_two();
    for (int job = 0; job < 4; ++job) {
      Node server({.provider = provider(), .connected = true});
      Node client({.provider = provider(), .connected = true});
      client.connect(server.listen());
      ASSERT_EQ(server.accept(), 0);
      client.expect_event(FI_CONNECTED);
      server.close_endpoint();
      client.expect_event(FI_SHUTDOWN);
    }
  });
}

TEST_P(PortRange, GivesNoPortTwice) {
  const Host host;
  const Process actor([&] {
    host.enter();
    confine_ports_to_two();
    const Node first(provider());
    const Node second(provider());
    EXPECT_NE(own_name(first), own_name(second));
    const Node third({.provider = provider(), .on_refusal = [](const char* /*call*/, int error) {
                        _exit(error == FI_EADDRINUSE && !HasFailure() ? 0 : 1);
                      }});
    ADD_FAILURE() << "a third endpoint is at " << own_name(third);
  });
}

class Loopback : public InNamespaces {
 protected:
  // Each entry's interface, with a star if it claims other hosts.
  static std::string survey(uint64_t caps) {
    const tools::Info hints(fi_allocinfo());
    hints->caps = FI_MSG | caps;
    hints->addr_format = FI_SOCKADDR_IN;
    hints->fabric_attr->prov_name = strdup(provider().c_str());
    fi_info* list = nullptr;
    EXPECT_EQ(fi_getinfo(FI_VERSION(2, 0), nullptr, nullptr, 0, hints.get(), &list), 0);
    const tools::Info owner(list);
    std::set<std::string> entries;
    for (const fi_info* info = list; info != nullptr; info = info->next) {
      EXPECT_EQ(info->caps & FI_REMOTE_COMM, info->domain_attr->caps & FI_REMOTE_COMM);
      entries.insert(
          fmt::format("{}{}", info->domain_attr->name, (info->caps & FI_REMOTE_COMM) != 0 ? "*" : ""));
    }
    return fmt::format("{}", fmt::join(entries, " "));
  }
};
ON_PROVIDERS(Loopback, "tcp", "weft", "udp");

TEST_P(Loopback, IsOfferedForOtherHostsOnlyWhereThereIsNothingElse) {
  const TwoHosts hosts;
  const Host laptop;
  const Process actor([&] {
    hosts.east.enter();
    EXPECT_EQ(survey(0), "cable* lo");
    EXPECT_EQ(survey(FI_REMOTE_COMM), "cable*");
    laptop.enter();
    EXPECT_EQ(survey(0), "lo");
    EXPECT_EQ(survey(FI_REMOTE_COMM), "lo*");
  });
}

using CongestionControl = InNamespaces;
ON_PROVIDERS(CongestionControl, "tcp");

// The algorithms of the process's tcp connections.
std::set<std::string> algorithms_in_use() {
  std::set<std::string> names;
  for (const int socket : connected_sockets()) {
    std::array<char, 32> name{};
    socklen_t size = name.size() - 1;
    if (getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(), &size) == 0) names.insert(name.data());
  }
  return names;
}

TEST_P(CongestionControl, IsTheSystemsBetweenHostsAndRenoWithinOne) {
  const TwoHosts hosts;
  for (const Host* second : {&hosts.east, &hosts.west}) {
    const std::array<Mailbox, 2> boxes;
    const Cue looked;
    const auto play = [&](const Host& host, int role) {
      host.enter();
      std::string expected = read_file("/proc/sys/net/ipv4/tcp_congestion_control");
      expected = second == &hosts.east ? "reno" : expected.substr(0, expected.find('\n'));
      Node node({.provider = provider(), .host = nullptr});
      boxes.at(role).put(node.card());
      const fi_addr_t peer = node.meet(boxes.at(1 - role).get());
      node.complete(role == 0 ? node.send(peer, 1, 8, FI_DELIVERY_COMPLETE) : node.receive(peer, 1));
      EXPECT_THAT(algorithms_in_use(), testing::ElementsAre(expected));
      looked.give();
      node.serve_until(looked, 2);
    };
    const Process dialer([&] { play(hosts.east, 0); });
    const Process acceptor([&] { play(*second, 1); });
  }
}

}  // namespace
}  // namespace weft::faults::networks_test
