#pragma once

#include "engine/rx/rx_context.h"
#include "engine/transfer/chunk_sender.h"
#include "transport/owned_frame.h"

namespace weft {

// What a session says on its own account: greetings, fetches, and the answers to the peer's requests.
// Answers leave in the order of the requests, which is how the peer tells them apart. Nothing here is
// ever held back but by the link, so two sessions cannot wait for each other.
class Responder {
 public:
  // Acknowledges the peer's next unanswered request. The frame is left to pump(), and covers many.
  void acknowledge(uint8_t request_flags = wire::kNoFlags) {
    ++acknowledgements_;
    hurried_ |= (request_flags & wire::kNoHurry) == 0;
  }
  void answer(Link& link, wire::Refusal refusal, Bytes result = {});
  // Answers with the granted memory, which is read as the link makes room.
  void answer_read(Link& link, RxContext& inbox, const Grant& grant, std::optional<Window> window);
  // Hands them to the link, which may keep them for the next frame.
  void say_acknowledgements(Link& link);
  // A frame that is no answer.
  void say(Link& link, Bytes header, Bytes payload = {}, bool more = false);

  // Returns whether everything has left.
  bool pump(Link& link, ptrdiff_t& allowance);
  [[nodiscard]] bool empty() const { return queue_.empty() && acknowledgements_ == 0; }
  // Whether the peer may be waiting for what has not left.
  [[nodiscard]] bool urgent() const { return !queue_.empty() || (acknowledgements_ != 0 && hurried_); }
  [[nodiscard]] bool backlogged() const { return !queue_.empty(); }
  // Drops the first unfinished read and, since answers are counted, all that follows it.
  void drop_reads() noexcept;

 private:
  struct LongRead {
    RxContext& inbox;
    LastingGrant grant;
    ChunkSender stream;
  };
  struct Reply : Listed<> {
    [[nodiscard]] size_t cost() const { return sizeof(Reply) + (read ? sizeof(LongRead) : frame.size()); }

    OwnedFrame frame;
    std::unique_ptr<LongRead> read;
  };

  void enqueue(std::unique_ptr<Reply> reply);

  static bool pump_read(Link& link, LongRead& read, ptrdiff_t& allowance);

  uint32_t acknowledgements_ = 0;
  bool hurried_ = false;
  OwningList<Reply> queue_;
  size_t queued_bytes_ = 0;
};

}  // namespace weft
