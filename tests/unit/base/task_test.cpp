#include "base/event/task.h"

#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include "base/event/poller.h"

namespace weft::task_test {
namespace {

struct KeptPoller final : Poller {
  void add_alert(int fd, uint32_t events) override { keeper.watch(fd, events); }
  void forget_alert(int fd) noexcept override { keeper.forget(fd); }

  Epoll keeper;
};

struct Alerting final : Task {
  explicit Alerting(Poller& poller) : Task(poller) {
    set_descriptor({eventfd(0, EFD_CLOEXEC), "eventfd"});
    watch(EPOLLIN);
    alert_progress_thread_on(EPOLLIN);
  }
  using Task::descriptor;
  void on_failure(const Failure& failure) noexcept override { ADD_FAILURE() << failure.what(); }
};

// An epoll instance lists what it watches in the order in which that became ready.
void expect_poller_to_hear_first(KeptPoller& poller, const Alerting& task) {
  const Epoll witness;
  witness.watch(poller.descriptor(), EPOLLIN, &poller);
  witness.watch(poller.keeper.descriptor(), EPOLLIN, nullptr);
  ASSERT_EQ(eventfd_write(task.descriptor(), 1), 0);
  std::array<epoll_event, 2> room{};
  const auto heard = witness.wait(room, 0);
  ASSERT_EQ(heard.size(), 2U);
  const void* const first = heard.front().data.ptr;
  EXPECT_EQ(first, &poller);
}

TEST(Alert, ReachesTheKeeperOnlyAfterThePoller) {
  KeptPoller poller;
  const Alerting task(poller);
  expect_poller_to_hear_first(poller, task);
}

TEST(Alert, KeepsThatOrderInAnotherPoller) {
  KeptPoller first;
  KeptPoller second;
  const Alerting task(first);
  second.absorb(first);
  expect_poller_to_hear_first(second, task);
}

}  // namespace
}  // namespace weft::task_test
