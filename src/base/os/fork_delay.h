#pragma once

#include <mutex>

namespace weft {

// While one of these exists, fork() waits. A child has only the thread that forked, so whatever another
// thread held at that moment would stay locked in it for ever. They may nest.
class ForkDelay {
 public:
  ForkDelay() noexcept { begin(); }
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay() { end(); }

  // A thread that makes one delay after another calls this in between, so that a fork does not wait for ever.
  static void let_forks_pass() noexcept;

 private:
  friend class ProcessMutex;

  static void begin() noexcept;
  static void end() noexcept;
};

// For state of the whole process, which a forked child goes on using. The child finds it unlocked.
class ProcessMutex {
 public:
  void lock() {
    ForkDelay::begin();
    mutex_.lock();
  }
  void unlock() {
    mutex_.unlock();
    ForkDelay::end();
  }

 private:
  std::mutex mutex_;
};

}  // namespace weft
