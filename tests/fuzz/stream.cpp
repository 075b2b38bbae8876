#include <vector>

#include "input.h"
#include "transport/stream/frame_parser.h"

namespace weft::fuzz {
namespace {

struct Transcript {
  std::byte* place_for(Bytes /*header*/, size_t size) {
    if (!offers_place) return nullptr;
    if (place.size() != size) place = std::vector<std::byte>(size);
    return place.data();
  }
  void on_frame(Bytes header, Bytes payload) {
    require(!header.empty() && header.size() % 8 == 0 && header.size() <= kMaxHeader &&
                payload.size() <= kTcpTraits.max_payload,
            "a frame is within the limits");
    const FramePrefix prefix{static_cast<uint32_t>(header.size()), static_cast<uint32_t>(payload.size())};
    for (const Bytes part : {bytes_of(prefix), header, payload}) {
      frames.reserve(part.size());
      frames.append(part);
    }
  }

  // In reads whose sizes the bytes of `cuts` give in turn.
  void read(Bytes stream, uint64_t cuts) {
    FrameParser parser;
    try {
      for (; !stream.empty(); cuts = std::rotr(cuts, 8)) {
        const size_t cut = cuts & 0xff;
        const size_t size =
            cut == 0 ? stream.size() : std::min(stream.size(), cut * cut + stream.size() / 32);
        parser.feed(stream.first(size), *this);
        if (cut % 2 != 0) parser.release_memory();
        stream = stream.subspan(size);
      }
    } catch (const Failure& failure) {
      require(failure.code() == FI_EPROTO, "a bad stream is a protocol error");
      refused = true;
    }
  }

  bool offers_place;
  std::vector<std::byte> place;
  ByteQueue frames;
  bool refused = false;
};

}  // namespace

// What tcp and udp read. It must come out the same however the reads fall.
void run(Input input) {
  const auto cuts = input.take<uint64_t>();
  Transcript whole{.offers_place = input.flag()};
  Transcript pieces{.offers_place = input.flag()};
  // Repeating the tail lets a short input hold large frames.
  const size_t copies = input.byte();
  const Bytes head = input.bytes(sizeof(Preamble));
  const Bytes tail = input.bytes();
  ByteQueue stream;
  stream.reserve(head.size() + copies * tail.size() + 1);
  stream.append(head);
  for (size_t i = 0; i < copies; ++i) stream.append(tail);

  whole.read(stream.bytes(), 0);
  pieces.read(stream.bytes(), cuts);
  require(whole.refused == pieces.refused && whole.frames.size() == pieces.frames.size(),
          "cuts change nothing");
  for (const Transcript* transcript : {&whole, &pieces}) {
    const Bytes frames = transcript->frames.bytes();
    require(frames.empty() || std::memcmp(frames.data(), &stream.bytes()[head.size()], frames.size()) == 0,
            "the frames are the stream's own bytes");
  }
}

}  // namespace weft::fuzz
