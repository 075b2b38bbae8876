// Running out of memory, descriptors or threads.
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <deque>

#include "fixture/injection.h"
#include "fixture/node.h"

namespace weft::faults {
namespace {

using testing::AnyOf;

constexpr size_t kLong = 300 * kKiB;
const auto kShortage = AnyOf(FI_ENOMEM, FI_EMFILE, FI_ENOSPC, FI_ENOBUFS);

// A shortage lasts until the program hears of it. The refused call must then succeed.
void on_refusal(const char* call, int error) {
  lift_fault();
  if (fault_struck() == nullptr)
    give_up(fmt::format("{} failed for no reason: {}", call, fi_strerror(error)));
  EXPECT_THAT(error, kShortage) << call << " after a failure of " << fault_struck();
}

// Two endpoints of one process, so that the fault can strike either end of every transfer.
class Pair {
 public:
  explicit Pair(const std::string& provider, const std::string& key)
      : near_({.provider = provider, .auth_key = key, .on_refusal = on_refusal}),
        far_({.provider = provider,
              .auth_key = key,
              .region_size = kLong,
              .on_refusal = on_refusal,
              .on_loss = [this](int error, const std::string& cause) { on_loss(error, cause); }}),
        card_(far_.card()),
        peer_(near_.meet(card_)) {}

  // False if an operation failed. The initiator always hears of that, since it asks for delivery.
  bool converse() {
    const uint64_t tag = tag_ += 16;
    const Op expected = far_.receive(FI_ADDR_UNSPEC, tag, kLong);
    if (!succeed({near_.send(peer_, tag + 1, 8, FI_DELIVERY_COMPLETE),
                  near_.send(peer_, tag + 2, 48 * kKiB, FI_DELIVERY_COMPLETE),
                  near_.send(peer_, tag, kLong, FI_DELIVERY_COMPLETE), near_.write(peer_, card_, kLong),
                  near_.read(peer_, card_, kLong), near_.fetch_add(peer_, card_)})) {
      return false;
    }
    return succeed(
        {expected, far_.receive(FI_ADDR_UNSPEC, tag + 1), far_.receive(FI_ADDR_UNSPEC, tag + 2, 48 * kKiB)});
  }

  // Each leaves with its call, so a link's own records grow there. One that came twice would be answered
  // twice.
  void add_one_by_one(int count) {
    while (count-- > 0 && succeed({near_.fetch_add(peer_, card_)})) {
    }
  }

 private:
  // The session after one that has ended says what that may have lost.
  void on_loss(int error, const std::string& cause) const {
    EXPECT_TRUE(has_failed_) << cause;
    EXPECT_EQ(error, FI_ECONNRESET) << cause;
  }

  bool succeed(const std::vector<Op>& operations) {
    bool all = true;
    for (const Op& operation : operations) {
      for (const auto deadline = Clock::now() + kPatience; !operation->ended;) {
        far_.progress();
        near_.progress(++rounds_ % 16 == 0 ? 1ms : 0ms);
        if (Clock::now() > deadline) give_up("the operation did not end", operation->where);
      }
      if (operation->error == 0) continue;
      lift_fault();
      all = false;
      has_failed_ = true;
      // The other end's shortage costs the link, or the copy from its device.
      const int of_device = device_buffers_everywhere() ? FI_EREMOTEIO : FI_ECONNRESET;
      EXPECT_THAT(operation->error, AnyOf(kShortage, FI_ECONNRESET, of_device)) << operation->cause;
      EXPECT_THAT(operation->cause, testing::Not(AnyOf("", fi_strerror(operation->error))));
    }
    return all;
  }

  Node near_;
  Node far_;
  Card card_;
  fi_addr_t peer_;
  uint64_t tag_ = 0;
  int rounds_ = 0;
  bool has_failed_ = false;
};

// Runs `life` once for each point at which the fault can strike, from its call of `begin` to its end.
void at_every_point(Fault fault, const std::function<void(const std::function<void()>& begin)>& life) {
  const auto is_struck = [&](int spared) {
    SCOPED_TRACE(fmt::format("with {} spared", spared));
    try {
      life([&] { inject_fault(fault, spared); });
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what() << ", after a failure of "
                    << (fault_struck() ? fault_struck() : "nothing");
    }
    lift_fault();
    return fault_struck() != nullptr && !testing::Test::HasFailure();
  };
  is_struck(INT32_MAX);
  await([] { return shared_mappings() == 0; });
  const size_t descriptors = open_descriptors();
  int spared = 0;
  while (is_struck(spared)) ++spared;
  EXPECT_GT(spared, 5);
  await([&] {
    return testing::Test::HasFailure() || (open_descriptors() <= descriptors && shared_mappings() == 0);
  });
}

class Shortage : public OnProvider {
 protected:
  // In two parts, so that the many points of opening are not each paid for with long transfers.
  static void try_every_point(Fault fault, const std::string& key = "") {
    const Process actor([&] {
      at_every_point(fault, [&](const auto& begin) {
        begin();
        Node node({.provider = provider(), .auth_key = key, .region_size = kKiB, .on_refusal = on_refusal});
        const Card card = node.card();
        const fi_addr_t self = node.meet(card);
        lift_fault();
        node.exchange(self, 1);
        node.complete(node.read(self, card, kKiB));
      });
      at_every_point(fault, [&](const auto& begin) {
        Pair pair(provider(), key);
        begin();
        if (pair.converse()) return;
        EXPECT_NE(fault_struck(), nullptr) << "an operation failed for no reason";
        EXPECT_TRUE(pair.converse()) << "after a failure of " << fault_struck();
      });
    });
  }
};

TEST_P(Shortage, OfOneAllocationAtEveryPoint) { try_every_point(Fault::kOneAllocation); }
TEST_P(Shortage, OfAllMemoryFromEveryPoint) { try_every_point(Fault::kAllAllocations); }
TEST_P(Shortage, OfOneSystemCallAtEveryPoint) { try_every_point(Fault::kOneCall); }
TEST_P(Shortage, OfAllSystemCallsFromEveryPoint) { try_every_point(Fault::kAllCalls); }
TEST_P(Shortage, OfMemoryWithAnAuthorisationKey) { try_every_point(Fault::kOneAllocation, "a secret"); }

TEST_P(Shortage, WhileAFrameLeavesDoesNotSendItTwice) {
  const Process actor([&] {
    at_every_point(Fault::kOneAllocation, [&](const auto& begin) {
      Pair pair(provider(), "");
      begin();
      pair.add_one_by_one(40);
    });
  });
}

// What happens once in a process, such as starting the progress thread, needs a new one for each point.
TEST_P(Shortage, AtEveryPointOfTheFirstUse) {
  for (const Fault fault : {Fault::kOneAllocation, Fault::kOneCall}) {
    const Cue untouched;
    for (int spared = 0; !untouched.given() && !HasFailure(); ++spared) {
      SCOPED_TRACE(fmt::format("with {} spared", spared));
      const Process actor([&] {
        inject_fault(fault, spared);
        {
          Node node({.provider = provider(), .on_refusal = on_refusal});
          lift_fault();
          if (fault_struck() == nullptr) untouched.give();
          node.exchange(node.meet(node.card()), 1);
        }
        // A search for leaks takes a sanitizer far longer than all the rest.
        _exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
      });
    }
  }
}

// The real thing: a server at its limit keeps its peers, and admits the one that waits once it can.
TEST_P(Shortage, OfDescriptorsOnlyDelaysANewPeer) {
  if (kSanitized && !kThreadSanitizer) GTEST_SKIP() << "UBSan needs a pipe to check an object's type";
  const Mailbox box, client_box;
  const Cue full, waiting;
  Process server([&] {
    Node node(provider());
    node.sleep_for_the_first_time();
    box.put(node.card());
    const fi_addr_t old_peer = node.meet(client_box.get());
    node.exchange(old_peer, 1);
    set_limit(RLIMIT_NOFILE, 128);
    std::vector<int> hoard;
    for (int fd = 0; (fd = dup(STDERR_FILENO)) >= 0;) hoard.push_back(fd);
    full.give();
    node.serve_until(waiting);
    node.exchange(old_peer, 2, kMiB);
    for (const int fd : hoard) {
      close(fd);
      node.progress(1ms);
    }
    node.complete(node.receive(FI_ADDR_UNSPEC, 3));
  });
  const Process clients([&] {
    Node old_client(provider());
    client_box.put(old_client.card());
    const fi_addr_t peer = old_client.meet(box.get());
    old_client.exchange(peer, 1);
    old_client.serve_until(full);
    Node newcomer(provider());
    const Op first_words = newcomer.send(newcomer.meet(box.get()), 3, 8, FI_DELIVERY_COMPLETE);
    waiting.give();
    old_client.exchange(peer, 2, kMiB);
    newcomer.complete(first_words);
  });
}

// More clients than the server has room for, which stay until it has said so.
void crowd(const std::string& provider, const std::function<void()>& limit_server, const char* complaint) {
  constexpr int kClients = 40;
  const Mailbox box;
  const Cue told;
  const Process server([&] {
    Node node(provider);
    node.sleep_for_the_first_time();
    limit_server();
    box.put(node.card());
    for (int tag = 0; tag < kClients; ++tag) node.complete(node.receive(FI_ADDR_UNSPEC, tag));
  });
  const Process clients([&] {
    std::deque<Node> nodes;
    for (int tag = 0; tag < kClients; ++tag) {
      Node& node = nodes.emplace_back(provider);
      node.inject(node.meet(box.get()), tag);
    }
    told.await();
  });
  await([&] { return server.log_lines_with(complaint) != 0; });
  told.give();
}

TEST_P(Shortage, OfDescriptorsForACrowdIsLoggedAndLosesNothing) {
  if (kSanitized && !kThreadSanitizer) GTEST_SKIP() << "UBSan needs a pipe to check an object's type";
  if (rdma_address() != nullptr) GTEST_SKIP() << "a verbs link has no descriptor of its own";
  crowd(
      provider(), [] { set_limit(RLIMIT_NOFILE, open_descriptors() + 20); }, "wait for descriptors");
}

ON_EVERY_TRANSPORT(Shortage);

using SessionShortage = OnProvider;

enum class Receives { kPostedFirst, kPostedLast };

// The small messages arrive several to a read.
void receive_without_memory(const std::string& provider, Receives receives) {
  constexpr std::array<size_t, 8> kTrain{8, 8, 4 * kKiB, 8, 48 * kKiB, kMiB, 8, 8};
  const std::array<Mailbox, 2> boxes;
  const Cue ready, delivered, over;
  const Process sender([&] {
    Node node(provider);
    boxes[0].put(node.card());
    const fi_addr_t peer = node.meet(boxes[1].get());
    node.exchange(peer, 100);
    for (int round = 1; node.serve_until(ready, round), !over.given(); ++round) {
      std::vector<Op> sends;
      for (uint64_t tag = 0; tag < kTrain.size(); ++tag)
        sends.push_back(
            node.send(peer, tag, kTrain[tag], tag + 1 < kTrain.size() ? FI_MORE : FI_DELIVERY_COMPLETE));
      node.complete(sends.back());
      delivered.give();
      node.complete(sends);
    }
  });
  const Process receiver([&] {
    Node node(provider);
    boxes[1].put(node.card());
    const fi_addr_t peer = node.meet(boxes[0].get());
    node.exchange(peer, 100);
    const auto receive_train = [&] {
      std::vector<Op> messages(kTrain.size());
      std::ranges::transform(kTrain, messages.begin(),
                             [&](size_t size) { return node.receive(peer, Node::kAnyTag, size); });
      return messages;
    };
    for (const Fault fault : {Fault::kOneAllocation, Fault::kAllAllocations}) {
      for (int spared = 0; spared < 12 && !testing::Test::HasFailure(); ++spared) {
        std::vector<Op> messages;
        if (receives == Receives::kPostedFirst) {
          messages = receive_train();
          // A quiet session frees what it has for keeping frames, so its next answer needs memory.
          for (const auto end = Clock::now() + 100ms; Clock::now() < end;) node.progress(10ms);
        }
        inject_fault(fault, spared);
        ready.give();
        // A blocking read would need memory of its own.
        await([&] { return node.progress(), delivered.given(ready.count()); });
        lift_fault();
        if (receives == Receives::kPostedLast) messages = receive_train();
        node.complete(messages);
        for (uint64_t tag = 0; tag < kTrain.size(); ++tag)
          EXPECT_EQ(messages[tag]->tag, tag) << "with " << spared << " spared";
      }
    }
    over.give();
    ready.give();
  });
}

TEST_P(SessionShortage, OfMemoryForWhatArrivesLosesNothing) {
  receive_without_memory(provider(), Receives::kPostedLast);
}

TEST_P(SessionShortage, OfMemoryForACtsLosesNothing) {
  receive_without_memory(provider(), Receives::kPostedFirst);
}

TEST_P(SessionShortage, OfMemoryForWhatLeavesLosesNothing) {
  constexpr std::array<size_t, 5> kTrain{8, kMiB, 48 * kKiB, 2 * kMiB, 8};
  const Process actor([&] {
    const Mailbox box;
    const Cue over;
    const Process receiver([&] {
      Node node(provider());
      box.put(node.card());
      for (;;) {
        for (uint64_t tag = 0; tag < kTrain.size(); ++tag) {
          const Op message = node.receive(FI_ADDR_UNSPEC, tag, kTrain[tag]);
          node.serve_until([&] { return message->ended || over.given(); });
          if (over.given()) return;
          node.complete(message);
        }
      }
    });
    Node node({.provider = provider(), .on_device = false, .on_refusal = on_refusal});
    const fi_addr_t peer = node.meet(box.get());
    const auto send_train = [&] {
      std::vector<Op> sends;
      for (uint64_t tag = 0; tag < kTrain.size(); ++tag)
        sends.push_back(node.send(peer, tag, kTrain[tag], FI_DELIVERY_COMPLETE));
      // A blocking read would need memory of its own.
      await([&] { return node.progress(), std::ranges::all_of(sends, &Operation::ended); });
      lift_fault();
      node.complete(sends);
    };
    send_train();
    for (const Fault fault : {Fault::kOneAllocation, Fault::kAllAllocations}) {
      for (int spared = 0; spared < 24; ++spared) {
        SCOPED_TRACE(fmt::format("with {} spared", spared));
        inject_fault(fault, spared);
        send_train();
      }
    }
    over.give();
  });
}

ON_PROVIDERS(SessionShortage, "tcp", "udp;ofi_rxd");

TEST(ShmShortage, OfAddressSpaceForACrowdIsLoggedAndLosesNothing) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer needs address space of its own";
  const auto limit = [] {
    set_limit(RLIMIT_AS, std::stoul(read_file("/proc/self/statm")) * getpagesize() + 48 * kMiB);
  };
  crowd("shm", limit, "wait for memory");
}

// The dialer has gone by then, so its segment is all that is left of its message.
TEST(ShmShortage, AtEverySystemCallOfAcceptingLosesNothing) {
  const Cue untouched;
  for (int spared = 0; !untouched.given() && !HasFailure(); ++spared) {
    SCOPED_TRACE(fmt::format("with {} spared", spared));
    const Mailbox box;
    const Process acceptor([&] {
      Node node({.provider = "shm", .on_refusal = on_refusal});
      const Op message = node.receive(FI_ADDR_UNSPEC, 1);
      box.put(node.card());
      inject_fault(Fault::kOneCall, spared);
      std::raise(SIGSTOP);
      node.complete(message);
      lift_fault();
      if (fault_struck() == nullptr) untouched.give();
    });
    acceptor.await_stop_or_end();
    Process([&] {
      Node node({.provider = "shm"});
      node.complete(node.send(node.meet(box.get()), 1));
    }).join();
    acceptor.resume();
  }
}

// False if the connection was not made. Either way, both sides hear all that becomes of it.
bool connect_and_part(Node& client, Node& server, const Card& card) {
  client.connect(card);
  repeat_until([&] { return server.has_request(1ms) || client.has_event(); });
  const bool accepted = server.has_request() && server.accept() == 0;
  const bool server_connected = accepted && server.next_event().type == FI_CONNECTED;
  const Event outcome = client.next_event();
  if (outcome.type == FI_CONNECTED) {
    client.shut_down();
    client.expect_event(FI_SHUTDOWN);
  } else {
    EXPECT_THAT(outcome.error, AnyOf(kShortage, FI_ECONNRESET, FI_ECONNREFUSED)) << outcome.cause;
    EXPECT_THAT(outcome.cause, testing::HasSubstr("peer fi_"));
  }
  if (server_connected) server.expect_event(FI_SHUTDOWN);
  return server_connected && outcome.type == FI_CONNECTED;
}

using ConnectionShortage = OnProvider;

TEST_P(ConnectionShortage, AtEveryPointLosesNoEvent) {
  const Process actor([] {
    const Node::Options options{.provider = provider(), .connected = true, .on_refusal = on_refusal};
    for (const Fault fault : {Fault::kOneAllocation, Fault::kOneCall}) {
      at_every_point(fault, [&](const auto& begin) {
        Node client(options);
        Node server(options);
        begin();
        const Card card = server.listen();
        if (connect_and_part(client, server, card)) return;
        lift_fault();
        EXPECT_NE(fault_struck(), nullptr) << "a connection failed for no reason";
        // Not the same server, where the request of a client that has given up may still be on its way.
        Node next_server(options);
        EXPECT_TRUE(connect_and_part(client, next_server, next_server.listen()));
      });
    }
  });
}

ON_EVERY_CONNECTED_TRANSPORT(ConnectionShortage);

}  // namespace
}  // namespace weft::faults
