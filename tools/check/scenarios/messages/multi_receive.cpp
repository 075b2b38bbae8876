// FI_MULTI_RECV: one buffer that takes many messages.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

Setup releasing_below(size_t minimum) {
  return {.before_enable = [minimum](Node& node) {
    CHECK_OK(fi_setopt(&node.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, sizeof minimum));
  }};
}

// Takes completions up to the buffer's release, which comes with the last message or after it.
std::vector<Completion> drain(Op* op) {
  std::vector<Completion> messages;
  for (;;) {
    const Completion done = await(op);
    if ((done.flags & FI_RECV) != 0) messages.push_back(done);
    if ((done.flags & FI_MULTI_RECV) != 0) return messages;
  }
}

// Side 0 sends just enough messages to use up two buffers.
void fill_two_buffers(uint64_t caps, size_t size, bool receive_first) {
  constexpr size_t kPerBuffer = 4;
  Node node({.caps = caps, .order = FI_ORDER_SAS}, releasing_below(size));
  if (rank() == (receive_first ? 0 : 1)) settle();
  std::vector<Op*> ops;
  std::vector<Buffer> buffers;
  for (size_t i = 0; i < (rank() == 0 ? 2 * kPerBuffer : 2); ++i) {
    buffers.push_back(rank() == 0 ? node.filled(size, i) : node.buffer(kPerBuffer * size + size / 2));
    ops.push_back(rank() == 0 ? node.send(buffers[i]) : node.recv(buffers[i], {.flags = FI_MULTI_RECV}));
  }
  if (rank() == (receive_first ? 1 : 0)) settle();
  if (rank() == 0) return await_all(ops);

  for (size_t i = 0; i < 2; ++i) {
    const std::vector<Completion> messages = drain(ops[i]);
    CHECK_EQ(messages.size(), kPerBuffer);
    for (const Completion& message : messages) {
      const auto offset = static_cast<size_t>(static_cast<char*>(message.buf) - buffers[i].data);
      CHECK_EQ(message.len, size);
      CHECK(offset <= buffers[i].size - size);
      buffers[i].slice(offset, size).expect(i * kPerBuffer + offset / size);
    }
  }
}

void fill_buffers_of_each_size(uint64_t caps, bool receive_first) {
  for (const size_t size : {size_t{128}, 8 * kKiB, 512 * kKiB}) {
    working_on_size(size);
    fill_two_buffers(caps, size, receive_first);
  }
}

SCENARIO(multi_receive, expected, .connected = true) {
  fill_buffers_of_each_size(FI_MSG | FI_MULTI_RECV, true);
}

SCENARIO(multi_receive, unexpected) { fill_buffers_of_each_size(FI_MSG | FI_MULTI_RECV, false); }

SCENARIO(multi_receive, as_a_flag_needs_its_capability_when_tagged, .sides = {1}) {
  Node node({.caps = FI_TAGGED | FI_MULTI_RECV});
  Op* received = node.recv(node.buffer(64 * kKiB), {.flags = FI_MULTI_RECV});
  await_all({node.send(node.filled(8, 1)), node.send(node.filled(8, 2))});
  await(received);
  CHECK(!received->completed());
  node.recv_pattern(8, 2);
}

SCENARIO(multi_receive, tagged) {
  for (const bool receive_first : {true, false}) {
    fill_two_buffers(FI_TAGGED | FI_TAGGED_MULTI_RECV, 128, receive_first);
  }
}

// The small message that uses up the buffer lands first; the buffer is not the program's until both have.
SCENARIO(multi_receive, release_waits_for_every_message) {
  Node node({.caps = FI_MSG | FI_MULTI_RECV, .order = FI_ORDER_SAS}, releasing_below(256));
  if (rank() == 0) return await_all({node.send(node.filled(kMiB, 1)), node.send(node.filled(128, 2))});
  const Buffer space = node.buffer(kMiB + 256);
  CHECK_EQ(drain(node.recv(space, {.flags = FI_MULTI_RECV})).size(), 2);
  space.first(kMiB).expect(1);
}

SCENARIO(multi_receive, release_is_reported_without_being_asked) {
  Node node({.caps = FI_MSG | FI_MULTI_RECV},
            {.binding = FI_SELECTIVE_COMPLETION, .before_enable = releasing_below(128).before_enable});
  for (int i = 0; rank() == 0 && i < 2; ++i) node.send_pattern(128, 1, {.flags = FI_COMPLETION});
  if (rank() == 1)
    CHECK_BITS(await(node.recv(node.buffer(300), {.flags = FI_MULTI_RECV})).flags, FI_MULTI_RECV);
}

SCENARIO(multi_receive, by_default_flags) {
  Node node({.caps = FI_MSG | FI_MULTI_RECV, .rx_flags = FI_MULTI_RECV}, releasing_below(128));
  for (int i = 0; rank() == 0 && i < 2; ++i) node.send_pattern(128, 1);
  if (rank() == 1) CHECK_EQ(drain(node.recv(node.buffer(300))).size(), 2);
}

SCENARIO(multi_receive, as_a_default_leaves_tagged_receives_alone) {
  Node node({.caps = FI_MSG | FI_TAGGED | FI_MULTI_RECV, .order = FI_ORDER_SAS, .rx_flags = FI_MULTI_RECV});
  if (rank() == 0) {
    meet();
    for (const uint64_t seed : {1, 2}) node.send_pattern(8, seed);
    return;
  }
  Op* roomy = node.recv(node.buffer(1000));
  meet();
  node.recv_pattern(8, 2);
  CHECK_EQ(await(roomy).flags & FI_MULTI_RECV, 0);
}

}  // namespace
}  // namespace weft::check
