// What a program may do around the library, and what the library must leave alone.
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <thread>

#include "fixture/hosts.h"
#include "fixture/node.h"
#include "fixture/unloader.h"

// A child of a process with threads may start its own here.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "die_after_fork=0:atexit_sleep_ms=0";
}

namespace weft::faults {
namespace {

// Runs `body` in a child, which then exits as a program does.
void in_child(const std::function<void()>& body) {
  const pid_t child = checked(fork());
  if (child == 0) {
    body();
    std::exit(testing::Test::HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  int status = 0;
  checked(waitpid(child, &status, 0));
  EXPECT_EQ(status, 0);
}

std::set<std::string> names_in(const char* path) {
  std::set<std::string> names;
  DIR* directory = opendir(path);
  while (const dirent* entry = readdir(directory)) {
    if (entry->d_name[0] != '.') names.insert(entry->d_name);
  }
  closedir(directory);
  return names;
}

class Guest : public OnProvider {
 protected:
  using Hook = std::function<void(Node&)>;

  // Every protocol in both directions, with `meanwhile` called while transfers are under way.
  void converse(
      int side, const Hook& meanwhile = [](Node&) {}) {
    Node node({.provider = provider(), .region_size = 4 * kMiB});
    boxes[side].put(node.card());
    const Card card = boxes[1 - side].get();
    const fi_addr_t peer = node.meet(card);
    for (int round = 0; round < 3; ++round) {
      for (int tag = 0; tag < 300; ++tag) node.exchange(peer, tag);
      std::vector<Op> operations{node.read(peer, card, 4 * kMiB), node.fetch_add(peer, card)};
      for (const size_t size : kSizes) {
        operations.push_back(node.send(peer, size, size, FI_DELIVERY_COMPLETE));
        operations.push_back(node.receive(peer, size, size));
      }
      if (round == 1) meanwhile(node);
      node.complete(operations);
      node.complete(node.write(peer, card, 4 * kMiB));
    }
    // Under manual progress a write needs its target to call, so neither side stops before both are done.
    node.exchange(peer, 0);
    // Only the progress thread can send all this, and it must take the lock from this one.
    for (int tag = 0; tag < 1000 && side == 0; ++tag) node.inject(peer, tag, 4 * kKiB);
    for (int tag = 0; tag < 1000 && side == 1; ++tag) node.complete(node.receive(peer, tag, 4 * kKiB));
    done.give();
    done.await(2);
    node.exchange(peer, 1);
  }

  std::array<Mailbox, 2> boxes;
  Cue done;
};

TEST_P(Guest, AChildThatClosesAndExitsDisturbsNothing) {
  const Process parent([&] { converse(0, [](Node& node) { in_child([&] { node.close_endpoint(); }); }); });
  const Process peer([&] { converse(1, [](Node&) { EXPECT_EQ(std::system("true"), 0); }); });
}

TEST_P(Guest, AChildCanUseTheLibraryAfresh) {
  if (kThreadSanitizer) GTEST_SKIP() << "ThreadSanitizer cannot follow threads that start after a fork";
  const auto talk_to_itself = [] {
    Node own(provider());
    own.exchange(own.meet(own.card()), 1, kMiB);
  };
  const Process parent([&] { converse(0, [&](Node&) { in_child(talk_to_itself); }); });
  const Process peer([&] { converse(1); });
}

TEST_P(Guest, AChildDoesNotHideItsParentsDeath) {
  const Cue forked, noticed;
  Process parent([&] {
    Node node(provider());
    boxes[0].put(node.card());
    node.exchange(node.meet(boxes[1].get()), 1);
    if (checked(fork()) != 0) linger();
    forked.give();
    noticed.await();
    _exit(EXIT_SUCCESS);
  });
  const Process peer([&] {
    Node node(provider());
    boxes[1].put(node.card());
    const fi_addr_t other = node.meet(boxes[0].get());
    node.exchange(other, 1);
    EXPECT_EQ(node.wait(node.receive(other, 0)), FI_ECONNRESET);
    noticed.give();
  });
  forked.await();
  parent.kill();
}

TEST_P(Guest, EveryDescriptorClosesOnExec) {
  const Process host([&] {
    const std::set<std::string> before = names_in("/proc/self/fd");
    converse(0, [&](Node&) {
      for (const std::string& name : names_in("/proc/self/fd")) {
        if (!before.contains(name)) {
          EXPECT_NE(fcntl(std::stoi(name), F_GETFD), 0) << "descriptor " << name;
        }
      }
    });
  });
  const Process peer([&] { converse(1); });
}

// The handlers do not restart calls, so any of the library's may be interrupted.
TEST_P(Guest, AStormOfSignalsDoesNoHarm) {
  static std::atomic<int> elsewhere = 0;
  static std::atomic<int> here = 0;
  const auto in_a_storm = [&](int side) {
    struct sigaction action {};
    action.sa_handler = [](int) { ++(gettid() == getpid() ? here : elsewhere); };
    checked(sigaction(SIGALRM, &action, nullptr));
    const itimerval storm{.it_interval = {.tv_usec = 200}, .it_value = {.tv_usec = 200}};
    checked(setitimer(ITIMER_REAL, &storm, nullptr));
    converse(side);
    const itimerval calm{};
    checked(setitimer(ITIMER_REAL, &calm, nullptr));
    EXPECT_GT(here, 0);
    EXPECT_EQ(elsewhere, 0) << "the progress thread took signals";
  };
  const Process first([&] { in_a_storm(0); });
  const Process second([&] { in_a_storm(1); });
}

TEST_P(Guest, NoSignalIsHandledOrBlocked) {
  const auto dispositions = [] {
    std::vector<std::pair<sighandler_t, bool>> all;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      all.emplace_back(action.sa_handler, sigismember(&blocked, number) == 1);
    }
    return all;
  };
  const Process host([&] {
    const auto before = dispositions();
    converse(0, [&](Node&) { EXPECT_EQ(dispositions(), before); });
  });
  const Process peer([&] { converse(1); });
}

TEST_P(Guest, CrossMemoryAttachAndMembarrierMayBeBannedFromTheStart) {
  const Process confined([&] {
    ban({SYS_process_vm_readv, SYS_process_vm_writev, SYS_pidfd_open, SYS_membarrier});
    converse(0);
  });
  const Process peer([&] { converse(1); });
}

TEST_P(Guest, CrossMemoryAttachAndMembarrierMayBeBannedMidway) {
  const auto confined = [&](int side) {
    converse(side, [](Node&) { ban({SYS_process_vm_readv, SYS_process_vm_writev, SYS_membarrier}); });
  };
  const Process first([&] { confined(0); });
  const Process second([&] { confined(1); });
}

// Both are process 1, and neither can see the other.
TEST_P(Guest, PeersMayLiveInSeparatePidNamespaces) {
  if (!can_make_namespaces()) GTEST_SKIP() << "this needs root or unprivileged user namespaces";
  const auto contained = [&](int side) {
    checked(unshare(CLONE_NEWPID));
    in_child([&] {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      EXPECT_EQ(getpid(), 1);
      converse(side);
      // LeakSanitizer finds its threads through /proc, which is still the outer one.
      if (kSanitized) _exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
    });
    _exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
  };
  const Process first([&] { contained(0); });
  const Process second([&] { contained(1); });
}

// What was never made cannot be left behind by SIGKILL.
TEST_P(Guest, NoFileIsMade) {
  if (!can_make_namespaces()) GTEST_SKIP() << "this needs root or unprivileged user namespaces";
  const auto watched = [&](int side) {
    static constexpr std::array kPlaces{"/dev/shm", "/tmp", "/run"};
    checked(unshare(CLONE_NEWNS));
    checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
    for (const char* place : kPlaces) checked(mount("tmpfs", place, "tmpfs", 0, nullptr));
    converse(side, [](Node&) {
      for (const char* place : kPlaces) EXPECT_EQ(names_in(place), std::set<std::string>()) << place;
    });
  };
  const Process first([&] { watched(0); });
  const Process second([&] { watched(1); });
}

// The program unloads the library while its messages are still on their way.
TEST_P(Guest, DlcloseDoesNoHarm) {
  const Process receiver([&] {
    Node node(provider());
    boxes[0].put(node.card());
    for (int count = 0; count < 2 * UNLOADER_MESSAGES; ++count)
      node.complete(node.receive_bytes(FI_ADDR_UNSPEC, 1, 4 * kKiB));
  });
  const Process unloader([&] { become_unloader(LIBRARY, provider(), boxes[0].get()); });
}

ON_EVERY_TRANSPORT(Guest);

}  // namespace
}  // namespace weft::faults
