// Something for weft inspect to look at: a receive, a send and two messages that will never match.
//
//   stuck_program PROVIDER computes|polls
//
// Ends when its input does.
#include <poll.h>
#include <unistd.h>

#include "client/process/program.h"
#include "endpoint_pair.h"

int main(int argc, char** argv) {
  return weft::tools::run_program("stuck_program", [&] {
    if (argc != 3) weft::fail(FI_EINVAL, "usage: stuck_program PROVIDER computes|polls");
    constexpr weft::tools::Extent kTooLargeToBuffer{.size = 16 << 20};
    weft::tools::EndpointPair pair(argv[1], kTooLargeToBuffer.size);
    pair.sender.send(kTooLargeToBuffer, 0xb);
    pair.sender.send(pair.kWord, 0xc);
    pair.pass(1);  // behind the other two, so they have arrived
    pair.receiver.expect(pair.kWord, 0xa);
    std::puts("stuck");
    std::fflush(stdout);

    const bool polls = argv[2] == std::string_view("polls");
    for (pollfd input{.fd = STDIN_FILENO, .events = POLLIN}; poll(&input, 1, polls ? 0 : -1) == 0;) {
      pair.first.serve();
      pair.second.serve();
    }
    return EXIT_SUCCESS;
  });
}
