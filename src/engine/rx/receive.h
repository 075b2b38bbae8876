// A posted receive, and what its completion says of the message.
#pragma once

#include "base/event/post_time.h"
#include "base/pool.h"
#include "base/ref.h"
#include "engine/completion/completion_sinks.h"
#include "engine/match/posted_receives.h"
#include "engine/memory/buffer.h"
#include "engine/wire/frames.h"

namespace weft {

struct Envelope {
  // The completion flags of a message in `space`.
  static constexpr uint32_t flags_of(Space space) {
    return FI_RECV | (space == Space::kTagged ? FI_TAGGED : FI_MSG);
  }
  // `Header` is a wire::Eager or a wire::Rts.
  template <class Header>
  [[gnu::always_inline]] static Envelope of(const Header& header, Space space, size_t size) {
    const uint32_t data_flag = (header.base.flags & wire::kHasData) != 0 ? FI_REMOTE_CQ_DATA : 0;
    return {header.tag, header.data, size, flags_of(space) | data_flag, space};
  }

  // A write that uses up a receive (FI_RX_CQ_DATA) has a size but brings no bytes.
  [[nodiscard]] size_t bytes() const { return (flags & FI_REMOTE_WRITE) != 0 ? 0 : size; }

  uint64_t tag;
  uint64_t data;
  size_t size;
  uint32_t flags;
  Space space;
};

// Shared by a multi-receive buffer and the slices cut from it. The last to end releases the buffer.
struct MultiReceive : RefCounted<MultiReceive> {
  explicit MultiReceive(size_t minimum) : minimum(std::max<size_t>(minimum, 1)) {}

  size_t minimum;
  bool used = false;
};

struct Receive : Posted {
  Receive(const Selector& selector, const Buffer& buffer, const OpContext& posted) noexcept
      : Posted(selector),
        op_context{
            posted.context,
            posted.flags | (posted.observer != nullptr || !buffer.descriptor().is_host() ? kUnusual : 0),
            posted.observer},
        buffer(buffer) {}

  [[nodiscard]] bool releases_buffer() const { return multi && multi->use_count() == 1; }

  // Ends it without its message.
  void fail(const CompletionSinks& sinks, Space space, const Failure& cause) const noexcept {
    const uint64_t flags = Envelope::flags_of(space) | (releases_buffer() ? FI_MULTI_RECV : 0);
    sinks.fail(
        op_context, kMessages,
        {.completion = {{op_context.context, flags, 0, buffer.data(), 0, selector.tag}}, .cause = cause});
  }

  OpContext op_context;
  Ref<MultiReceive> multi;
  PostTime post_time;
  Buffer buffer;
};

}  // namespace weft
