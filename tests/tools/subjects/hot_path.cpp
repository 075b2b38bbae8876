// Passes 8 bytes at a time over shared memory, for callgrind to count the instructions of one function.
//
//   hot_path PROVIDER single|window|writes OPERATIONS
#include <dlfcn.h>
#include <poll.h>

#include <atomic>

#include "client/process/program.h"
#include "endpoint_pair.h"

namespace {

using weft::tools::EndpointPair;

constexpr uint64_t kTag = 1;
// Enough to connect, to fill the pools and to earn the lock's favour.
constexpr int kWarmUp = 5000;

std::atomic<bool> counting = false;

template <class Transfers>
void pass_windows(Transfers& sender, Transfers& receiver, int depth, int count) {
  for (int passed = 0; passed < count; passed += depth) {
    for (int i = 0; i < depth; ++i) receiver.expect(EndpointPair::kWord, kTag);
    for (int i = 0; i < depth; ++i) sender.send(EndpointPair::kWord, kTag);
    receiver.drain();
    if (depth > 1) sender.serve();
  }
}

}  // namespace

// The progress thread sleeps here between its ticks, and stays here during the count. Valgrind runs one
// thread at a time, so on a busy machine it would find the program idle and take the lock's favour away,
// again and again.
extern "C" [[gnu::visibility("default")]] int ppoll(pollfd* fds, nfds_t nfds, const timespec* timeout,
                                                    const sigset_t* ss) {
  counting.wait(true);
  return reinterpret_cast<decltype(&ppoll)>(dlsym(RTLD_NEXT, "ppoll"))(fds, nfds, timeout, ss);
}

extern "C" [[gnu::noinline]] void counted_operations(EndpointPair& pair, std::string_view pattern,
                                                     int count) {
  const int depth = pattern == "single" ? 1 : EndpointPair::kOperations;
  if (pattern != "writes") return pass_windows(pair.sender, pair.receiver, depth, count);
  weft::tools::NotifiedWrites writer(pair.first);
  weft::tools::NotifiedWrites target(pair.second);
  pass_windows(writer, target, depth, count);
}

int main(int argc, char** argv) {
  return weft::tools::run_program("hot_path", [&] {
    if (argc != 4) weft::fail(FI_EINVAL, "usage: hot_path PROVIDER single|window|writes OPERATIONS");
    EndpointPair pair(argv[1], EndpointPair::kWord.size);
    pair.trade_windows();
    for (int i = 0; i < kWarmUp; ++i) pair.pass(kTag);
    counting = true;
    counted_operations(pair, argv[2], std::stoi(argv[3]));
    counting = false;
    counting.notify_all();
    return EXIT_SUCCESS;
  });
}
