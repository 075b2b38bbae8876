#include "base/fork_delay.h"

#include <gtest/gtest.h>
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

}  // namespace
}  // namespace weft
