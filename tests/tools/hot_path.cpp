// Passes 8-byte messages over shared memory, for callgrind to count the instructions of one function.
//
//   hot_path PROVIDER MESSAGES
#include "client/program.h"
#include "endpoint_pair.h"

namespace {

constexpr uint64_t kTag = 1;
// Enough to connect, to fill the pools and to earn the lock's favour.
constexpr int kWarmUp = 5000;

}  // namespace

extern "C" [[gnu::noinline]] void counted_messages(weft::tools::EndpointPair& pair, int count) {
  for (int i = 0; i < count; ++i) {
    pair.receiver.expect(pair.kWord, kTag);
    pair.sender.send(pair.kWord, kTag);
    pair.receiver.drain();
  }
}

int main(int argc, char** argv) {
  return weft::tools::run_program("hot_path", [&] {
    if (argc != 3) weft::fail(FI_EINVAL, "usage: hot_path PROVIDER MESSAGES");
    weft::tools::EndpointPair pair(argv[1], pair.kWord.size);
    for (int i = 0; i < kWarmUp; ++i) pair.pass(kTag);
    counted_messages(pair, std::stoi(argv[2]));
    return EXIT_SUCCESS;
  });
}
