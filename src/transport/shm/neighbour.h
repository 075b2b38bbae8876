#pragma once

#include <array>
#include <cstdint>

#include <rdma/fabric.h>
#include "base/bytes.h"
#include "base/os/descriptor.h"
#include "base/os/process.h"
#include "base/os/thread.h"

namespace weft::shm {

// How a process shows that a pid is its own: `token` can be read at `address` there. It lies in shared
// memory.
struct Identity {
  // Fills it in for this process.
  void claim();

  uint64_t token;
  uint64_t address;
  ProcessId pid;
};

// The process at the other end of a link, as cross-memory attach reaches it. Any call may be forbidden.
class Neighbour {
 public:
  explicit Neighbour(ProcessId pid) : pid_(pid) {}

  [[nodiscard]] ProcessId pid() const { return pid_; }
  // False too if it has ended, runs another program by now, or is in another pid namespace.
  [[nodiscard]] bool is(const Identity& identity) const;

  // kForbidden means that no later call will do better.
  enum class Outcome { kCopied, kFailed, kForbidden };
  // is() and read() in one call, so that the bytes cannot be another process's.
  [[nodiscard]] Outcome read_if_it_is(const Identity& identity, MutableBytes to, uint64_t address) const;

  // These return whether every byte was copied.
  [[nodiscard]] bool read(MutableBytes to, uint64_t address) const;
  // The first of `targets` gets `from`, and then the second is set to zero. The kernel reads them once, as
  // the call begins.
  [[nodiscard]] bool write(const std::array<iovec, 2>& targets, Bytes from) const;

  // Whether may_be_running() can tell.
  [[nodiscard]] bool is_observable() const;
  // False if that thread of it is stopped or gone, and hence not in the middle of a copy.
  [[nodiscard]] bool may_be_running(ThreadId thread) const;

 private:
  ProcessId pid_;
};

// A neighbour's memory as a file. That stands for the program which the process ran when it was opened, so
// a read needs no check of identity, which is a third of the cost of a short one. A long read is slower this
// way.
class MemoryFile {
 public:
  static constexpr size_t kLongestRead = 2048;

  // If it cannot be opened, or is not that of `identity`, every read fails.
  MemoryFile(ProcessId pid, const Identity& identity) noexcept;

  // Returns whether every byte was copied.
  [[nodiscard]] bool read(MutableBytes to, uint64_t address) const;

 private:
  Descriptor file_;
};

}  // namespace weft::shm
