// Lets a Python program pass device memory to another through libfabric, by way of ctypes.
#include <rdma/fi_tagged.h>

#include "client/control/meeting.h"
#include "client/endpoint.h"
#include "client/offer.h"
#include "client/process/program.h"

// Sends or receives one message. `socket` leads to the other side, and is closed. Returns an exit status.
extern "C" [[gnu::visibility("default")]] int move_tensor(const char* provider, int socket, int sending,
                                                          void* data, size_t size) {
  using namespace weft::tools;
  return run_program("tensor_pipe", [&] {
    Line line{InheritedFd(socket)};
    const Request request{.provider = provider, .caps = FI_TAGGED | FI_HMEM};
    Endpoint endpoint(require_offer(request, line.local_address()), {.bytes = 1, .operations = 1}, line);
    endpoint.connect(sending != 0 ? Side::kClient : Side::kServer);
    endpoint.post("moving a tensor", [&](void* context) {
      return sending != 0 ? fi_tsend(endpoint.get(), data, size, nullptr, endpoint.peer(), 0, context)
                          : fi_trecv(endpoint.get(), data, size, nullptr, endpoint.peer(), 0, 0, context);
    });
    endpoint.drain();
    meet(line, endpoint);
    return EXIT_SUCCESS;
  });
}
