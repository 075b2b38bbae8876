#include "base/os/fork_delay.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace weft {
namespace {

TEST(ProcessMutex, IsFreeInAChildAndGuardsWholeChanges) {
  ProcessMutex mutex;
  int begun = 0;
  int ended = 0;
  std::atomic<bool> changing = false;
  std::atomic<bool> enough = false;
  std::thread changer([&] {
    for (; !enough; std::this_thread::yield()) {
      const std::lock_guard hold(mutex);
      const ForkDelay nested;
      ++begun;
      changing = true;
      std::this_thread::yield();
      ++ended;
    }
  });

  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    while (!changing.exchange(false)) std::this_thread::yield();
    const pid_t child = fork();
    if (child == 0) {
      alarm(10);
      const std::lock_guard hold(mutex);
      _exit(begun == ended ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  enough = true;
  changer.join();
}

// Like those of a program that loads the library late, these handlers run between the library's own.
ProcessMutex mutex_of_handlers;
int handler_calls = 0;
[[gnu::constructor(101)]] void register_handlers_first() {
  const auto handler = [] {
    const std::lock_guard hold(mutex_of_handlers);
    ++handler_calls;
  };
  pthread_atfork(handler, handler, handler);
}

TEST(ProcessMutex, MayBeTakenByAnEarlierForkHandler) {
  handler_calls = 0;
  const pid_t child = fork();
  if (child == 0) _exit(handler_calls);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 2);
  EXPECT_EQ(handler_calls, 2);
}

}  // namespace
}  // namespace weft
