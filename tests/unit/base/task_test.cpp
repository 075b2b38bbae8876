
#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include "base/event/poller.h"

namespace weft::task_test {
namespace {

struct AlertedPoller final : Poller {
  void add_alert(int fd, Readiness events) override { alerts.watch(fd, events); }
  void forget_alert(int fd) noexcept override { alerts.forget(fd); }

  WatchSet alerts;
};

struct Alerting final : Task {
  explicit Alerting(Poller& poller) : Task(poller) {
    set_descriptor({eventfd(0, EFD_CLOEXEC), "eventfd"});
    watch(Readiness::kReadable, Readiness::kReadable);
  }
  using Task::descriptor;
  using Task::watch;
  void on_failure(const Failure& failure) noexcept override { ADD_FAILURE() << failure.what(); }
};

// An epoll instance lists what it watches in the order in which that became ready.
void expect_poller_to_hear_first(AlertedPoller& poller, const Alerting& task) {
  const WatchSet witness;
  witness.watch(poller.descriptor(), Readiness::kReadable, &poller);
  witness.watch(poller.alerts.descriptor(), Readiness::kReadable, nullptr);
  ASSERT_EQ(eventfd_write(task.descriptor(), 1), 0);
  std::array<WatchSet::Event, WatchSet::kMostEvents> room{};
  const auto heard = witness.wait(room, 0);
  ASSERT_EQ(heard.size(), 2U);
  const void* const first = heard.front().cookie;
  EXPECT_EQ(first, &poller);
}

TEST(Alert, ReachesTheProgressThreadOnlyAfterThePoller) {
  AlertedPoller poller;
  const Alerting task(poller);
  expect_poller_to_hear_first(poller, task);
}

TEST(Alert, KeepsThatOrderWhenItIsAddedLater) {
  AlertedPoller poller;
  Alerting task(poller);
  task.watch(Readiness::kReadable);
  task.watch(Readiness::kReadable, Readiness::kReadable);
  expect_poller_to_hear_first(poller, task);
}

TEST(Alert, KeepsThatOrderInAnotherPoller) {
  AlertedPoller first;
  AlertedPoller second;
  const Alerting task(first);
  second.absorb(first);
  expect_poller_to_hear_first(second, task);
}

}  // namespace
}  // namespace weft::task_test
