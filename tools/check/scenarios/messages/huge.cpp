// A length that does not fit in 32 bits.
#include "check/fixture/mirrored_memory.h"
#include "check/fixture/node.h"

namespace weft::check {
namespace {

SCENARIO(huge, message_beyond_4_gib) {
  const MirroredMemory memory((size_t{4} << 30) / MirroredMemory::kPeriod + 1, 12345);
  Node node(
      {.caps = FI_TAGGED, .hints = [&](fi_info& hints) { hints.ep_attr->max_msg_size = memory.all().size; }});
  const Buffer message = node.adopt(memory.all().data, memory.all().size);
  if (rank() == 0) {
    memory.period().fill(1);
    memory.tail().fill(2);
    await(node.send(message));
  } else {
    CHECK_EQ(await(node.recv(message)).len, message.size);
    memory.period().expect(1);
    memory.tail().expect(2);
  }
}

}  // namespace
}  // namespace weft::check
