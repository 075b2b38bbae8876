// A text of any length on a link of its own: the answer to a tool's question, or a report for `weft run`.
// docs/wire.md gives the frames.
#pragma once

#include <rdma/fi_errno.h>

#include <array>
#include <string>

#include "transport/link.h"

namespace weft {

struct LetterHeader {
  enum class Kind : uint8_t { kQuestion = 0xf8, kText };

  static bool is(Bytes header, Kind kind) {
    return header.size() == sizeof(LetterHeader) && static_cast<Kind>(header[0]) == kind;
  }

  Kind kind{};
  // In a question, whether it asks for contacts too. In a text, whether this is the last piece.
  uint8_t flag = 0;
  // The first of these is the lane.
  std::array<uint8_t, 6> zeros{};
};

class OutgoingLetter {
 public:
  explicit OutgoingLetter(std::string text) : text_(std::move(text)) {}

  // Sends as much as `link` has room for, and finishes the link after the last piece.
  void send_on(Link& link) {
    while (!done_) {
      const std::string_view piece = std::string_view(text_).substr(sent_, kGuaranteedPayload);
      const bool last = sent_ + piece.size() == text_.size();
      const LetterHeader header{.kind = LetterHeader::Kind::kText, .flag = static_cast<uint8_t>(last)};
      if (!link.send(bytes_of(header), bytes_at(piece.data(), piece.size()), !last)) return;
      sent_ += piece.size();
      done_ = last;
      if (done_) link.finish();
    }
  }
  [[nodiscard]] bool done() const { return done_; }

 private:
  std::string text_;
  size_t sent_ = 0;
  bool done_ = false;
};

class IncomingLetter {
 public:
  // Returns whether the text is whole.
  bool take(Bytes header, Bytes payload) {
    if (!LetterHeader::is(header, LetterHeader::Kind::kText)) fail(FI_EPROTO, "it sent no text");
    if (text.size() + payload.size() > kLongest)
      fail(FI_EMSGSIZE, "it sent a text of over {} MiB", kLongest >> 20);
    text.append(reinterpret_cast<const char*>(payload.data()), payload.size());
    return load<LetterHeader>(header.data()).flag != 0;
  }

  std::string text;

 private:
  static constexpr size_t kLongest = size_t{256} << 20;
};

}  // namespace weft
