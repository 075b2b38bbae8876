// Connected endpoints whose peers die, leave, or come in crowds.
#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "fixture/injection.h"
#include "fixture/node.h"

namespace weft::faults {
namespace {

using testing::AnyOf;
using testing::HasSubstr;

class Connections : public OnProvider {
 protected:
  static constexpr fi_addr_t kPeer = Node::kConnected;

  static Node::Options options(size_t region_size = 0) {
    return {.provider = provider(), .connected = true, .region_size = region_size};
  }
  static void accept_one(Node& node) {
    ASSERT_EQ(node.accept(), 0);
    node.expect_event(FI_CONNECTED);
  }
  void connect_to_server(Node& node) const {
    node.connect(server_box.get());
    node.expect_event(FI_CONNECTED);
  }

  // The connection has just been made, to a peer that is about to die if it has not yet.
  static void outlive_peer(Node& node) {
    const std::vector<Op> operations{node.receive(kPeer, 1), node.send(kPeer, 1, 8, FI_DELIVERY_COMPLETE)};
    const Op last_word = node.receive(kPeer, 0);
    EXPECT_EQ(node.wait(last_word), FI_ECONNRESET) << last_word->cause;
    for (const Op& operation : operations)
      EXPECT_THAT(node.wait(operation), AnyOf(0, FI_ECONNRESET, FI_ENOTCONN)) << operation->cause;
    node.expect_event(FI_SHUTDOWN);
  }

  // Each victim gets one allocation or system call further in `doomed` than the one before.
  void kill_at_every_point(const std::function<void(Node&)>& prepare,
                           const std::function<void(Node&)>& doomed) const {
    for (int round = 0; !outlived_plan.given(); ++round) {
      Process victim([&] {
        Node node(options());
        prepare(node);
        inject_fault(Fault::kDeath, round);
        doomed(node);
        node.exchange(kPeer, 1);
        outlived_plan.give();
        std::raise(SIGKILL);
      });
      await([&] { return victim.ended(); });
      died.give();
    }
    EXPECT_GT(died.count(), 10);
  }

  // `leave` ends a client that has just posted its messages.
  void expect_last_words(const std::function<void(Node&)>& leave, int error_after_them) const {
    constexpr int kCount = 600;
    const Cue leaving;
    const Process server([&] {
      Node node(options());
      server_box.put(node.listen());
      accept_one(node);
      leaving.await();
      for (int tag = 0; tag < kCount; ++tag) {
        const Op message = node.receive(kPeer, Node::kAnyTag, 4 * kKiB);
        node.complete(message);
        ASSERT_EQ(message->tag, tag);
      }
      EXPECT_EQ(node.wait(node.receive(kPeer, Node::kAnyTag)), error_after_them);
      node.expect_event(FI_SHUTDOWN);
    });
    const Process client([&] {
      Node node(options());
      connect_to_server(node);
      for (int tag = 0; tag < kCount; ++tag) node.inject(kPeer, tag, 4 * kKiB);
      leaving.give();
      leave(node);
    });
  }

  Mailbox server_box;
  Cue died;
  Cue outlived_plan;
};

TEST_P(Connections, AKilledPeerFailsAllThatDependsOnIt) {
  const Cue linked, stopped, posted;
  Process victim([&] {
    Node node(options(kLargest));
    server_box.put(node.listen());
    accept_one(node);
    node.complete(node.send(kPeer, 1, 8, FI_DELIVERY_COMPLETE));
    linked.give();
    linger();
  });
  const Process survivor([&] {
    Node node(options());
    connect_to_server(node);
    node.serve_until(stopped);
    const std::vector<Op> doomed = node.depend_on(kPeer, server_box.get(), kLargest);
    posted.give();
    died.await();

    const auto start = Clock::now();
    for (const Op& operation : doomed) {
      EXPECT_EQ(node.wait(operation), FI_ECONNRESET) << operation->cause;
      EXPECT_THAT(operation->cause, HasSubstr("peer fi_"));
    }
    node.expect_event(FI_SHUTDOWN);
    EXPECT_LT(Clock::now() - start, 2s);

    node.complete(node.receive(kPeer, 1));
    const Op too_late = node.receive(kPeer, 1);
    EXPECT_EQ(node.wait(too_late), FI_ECONNRESET);
    EXPECT_THAT(too_late->cause, HasSubstr("peer fi_"));
    EXPECT_EQ(node.wait(node.send(kPeer, 1)), FI_ENOTCONN);
  });
  linked.await();
  victim.stop();
  stopped.give();
  posted.await();
  victim.kill();
  died.give();
}

// The server has slept on its completion queue, and the progress thread has long had nothing to do.
TEST_P(Connections, TheirEndReachesAProgramThatOnlyWaitsForEvents) {
  const Cue waiting;
  const Process server([&] {
    Node node(options());
    server_box.put(node.listen());
    for (int client = 0; client < 2; ++client) {
      accept_one(node);
      node.exchange(kPeer, 1);
      node.progress(10ms);
      EXPECT_FALSE(node.has_request(50ms));
      waiting.give();
      node.expect_event(FI_SHUTDOWN);
      node.complete(node.receive(kPeer, 2));
    }
  });
  for (const bool is_killed : {false, true}) {
    const int turn = waiting.count() + 1;
    Process client([&] {
      Node node(options());
      connect_to_server(node);
      node.exchange(kPeer, 1);
      waiting.await(turn);
      node.complete(node.send(kPeer, 2));
      node.progress();
      if (is_killed) std::raise(SIGKILL);
    });
    await([&] { return client.ended(); });
  }
}

TEST_P(Connections, AClientMayDieAtEveryPointOfConnecting) {
  const Cue over;
  const Process server([&] {
    Node node(options());
    server_box.put(node.listen());
    while (!over.given()) {
      if (!node.has_request(10ms)) continue;
      accept_one(node);
      outlive_peer(node);
    }
  });
  kill_at_every_point([&](Node&) { std::ignore = server_box.get(); },
                      [&](Node& node) { connect_to_server(node); });
  over.give();
}

TEST_P(Connections, AServerMayDieAtEveryPointOfAccepting) {
  const Cue survived;
  const Process client([&] {
    Node node(options());
    for (int round = 1; !outlived_plan.given(); ++round) {
      node.connect(server_box.get(round));
      if (const Event event = node.next_event(); event.type == FI_CONNECTED) {
        outlive_peer(node);
      } else {
        EXPECT_THAT(event.error, AnyOf(FI_ECONNREFUSED, FI_ECONNRESET)) << event.cause;
        EXPECT_THAT(event.cause, HasSubstr("peer fi_"));
      }
      died.await(round);
      if (!outlived_plan.given()) survived.give();
    }
  });
  kill_at_every_point(
      [&](Node& node) {
        survived.await(died.count());
        server_box.put(node.listen());
      },
      accept_one);
}

TEST_P(Connections, ARequestThatIsNotAcceptedFailsWithTheReason) {
  const Cue closed;
  const Process server([&] {
    {
      Node node(options());
      server_box.put(node.listen());
      node.reject();
      repeat_until([&] { return node.has_request(100ms); });
    }
    closed.give();
  });
  const Process client([&] {
    Node node(options());
    const auto expect_failure = [&](int error) {
      node.connect(server_box.get());
      const Event event = node.next_event();
      EXPECT_EQ(event.error, error) << event.cause;
      EXPECT_NE(node.wait(node.receive(kPeer, 1)), 0);
    };
    expect_failure(FI_ECONNREFUSED);
    expect_failure(FI_ECONNRESET);
    closed.await();
    expect_failure(FI_ECONNREFUSED);
  });
}

TEST_P(Connections, SendAndCloseAtOnce) {
  expect_last_words([](Node& node) { node.close_endpoint(); }, FI_ECANCELED);
}

TEST_P(Connections, SendAndShutDownAtOnce) {
  expect_last_words([](Node& node) { node.shut_down(); }, FI_ECANCELED);
}

TEST_P(Connections, SendAndExitWithoutClosing) {
  expect_last_words([](Node&) { std::exit(EXIT_SUCCESS); }, FI_ECONNRESET);
}

// Each client process is many clients, of which some are rejected and the last dies without a goodbye.
TEST_P(Connections, ClientsLeaveNothingInTheServer) {
  constexpr int kClientsPerProcess = 100;
  constexpr int kWarmUp = kClientsPerProcess;
  constexpr int kClients = kWarmUp + (kSanitized ? 200 : 1200);
  // Less than the C library's smallest allocation for each client. A sanitizer keeps no freed ones.
  constexpr size_t kSlack = (kSanitized ? 8 : 32) * kKiB;
  const auto is_rejected = [](int client) { return client % 10 == 0; };
  const Process server([&] {
    Node node(options());
    node.sleep_for_the_first_time();
    server_box.put(node.listen());
    size_t heap = 0;
    size_t descriptors = 0;
    for (int client = 0; client < kClients; ++client) {
      if (is_rejected(client)) {
        node.reject();
        continue;
      }
      accept_one(node);
      node.exchange(kPeer, 1);
      node.expect_event(FI_SHUTDOWN);
      if (client != kWarmUp - 1) continue;
      heap = heap_bytes();
      descriptors = open_descriptors();
    }
    node.serve_until([&] { return open_descriptors() <= descriptors && shared_mappings() == 0; });
    node.serve_until([&] { return heap_bytes() < heap + kSlack; });
  });
  for (int started = 0; started < kClients; started += kClientsPerProcess) {
    const Process clients([&] {
      Node node(options());
      for (int client = 0; client < kClientsPerProcess; ++client) {
        node.connect(server_box.get());
        ASSERT_EQ(node.next_event().error, is_rejected(client) ? FI_ECONNREFUSED : 0);
        if (!is_rejected(client)) node.exchange(kPeer, 1);
      }
      // What is gathered would be lost with the process.
      node.progress();
      _exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
    });
  }
}

// A socket that was closed too early answers the peer's next bytes with a reset, and drops what it holds.
TEST_P(Connections, DeliverWhatWasAcceptedWhereTheKernelDoesNotSayWhatIsUnsent) {
  constexpr uint64_t kMessages = 100;
  const Cue connected, stopped, closed;
  Process server([&] {
    Node node(options());
    server_box.put(node.listen());
    accept_one(node);
    connected.give();
    std::raise(SIGSTOP);
    const Op reply = node.send(kPeer, 0);
    for (uint64_t tag = 0; tag < kMessages; ++tag) node.complete(node.receive(kPeer, tag, 4 * kKiB));
  });
  const Process client([&] {
    Node node(options());
    connect_to_server(node);
    ban({SYS_ioctl});
    stopped.await();
    for (uint64_t tag = 0; tag < kMessages; ++tag) node.inject(kPeer, tag, 4 * kKiB);
    node.close_endpoint();
    for (int round = 0; round < 10; ++round) node.progress(5ms);
    closed.give();
  });
  connected.await();
  server.await_stop_or_end();
  stopped.give();
  closed.await();
  server.resume();
}

ON_EVERY_CONNECTED_TRANSPORT(Connections);

}  // namespace
}  // namespace weft::faults
