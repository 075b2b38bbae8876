// Running out of memory, descriptors or threads.
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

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
        far_({.provider = provider, .auth_key = key, .region_size = kLong, .on_refusal = on_refusal}),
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

 private:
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
      // The other end's shortage costs the link.
      EXPECT_THAT(operation->error, AnyOf(kShortage, FI_ECONNRESET)) << operation->cause;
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
};

class Shortage : public OnProvider {
 protected:
  // From the first call to the last fi_close. Returns whether the fault struck.
  static bool live_through(Fault fault, int spared, const std::string& key = "") {
    SCOPED_TRACE(fmt::format("with {} spared", spared));
    inject_fault(fault, spared);
    try {
      Pair pair(provider(), key);
      if (!pair.converse()) {
        EXPECT_NE(fault_struck(), nullptr) << "an operation failed for no reason";
        EXPECT_TRUE(pair.converse()) << "after a failure of " << fault_struck();
      }
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what() << ", after a failure of "
                    << (fault_struck() ? fault_struck() : "nothing");
      lift_fault();
      return false;
    }
    lift_fault();
    return fault_struck() != nullptr;
  }

  static void try_every_point(Fault fault, const std::string& key = "") {
    const Process actor([&] {
      live_through(fault, INT32_MAX, key);
      await([] { return shared_mappings() == 0; });
      const size_t descriptors = open_descriptors();
      int spared = 0;
      while (live_through(fault, spared, key)) ++spared;
      EXPECT_GT(spared, 20);
      await([&] { return HasFailure() || (open_descriptors() <= descriptors && shared_mappings() == 0); });
    });
  }
};

TEST_P(Shortage, OfOneAllocationAtEveryPoint) { try_every_point(Fault::kOneAllocation); }
TEST_P(Shortage, OfAllMemoryFromEveryPoint) { try_every_point(Fault::kAllAllocations); }
TEST_P(Shortage, OfOneSystemCallAtEveryPoint) { try_every_point(Fault::kOneCall); }
TEST_P(Shortage, OfAllSystemCallsFromEveryPoint) { try_every_point(Fault::kAllCalls); }
TEST_P(Shortage, OfMemoryWithAnAuthorisationKey) { try_every_point(Fault::kOneAllocation, "a secret"); }

// What happens once in a process, such as starting the background thread, needs a new one for each point.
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
    box.put(node.card());
    const fi_addr_t old_peer = node.meet(client_box.get());
    node.exchange(old_peer, 1);
    node.progress(1ms);
    const rlimit limit{.rlim_cur = 128, .rlim_max = 128};
    checked(setrlimit(RLIMIT_NOFILE, &limit));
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

ON_EVERY_TRANSPORT(Shortage);

}  // namespace
}  // namespace weft::faults
