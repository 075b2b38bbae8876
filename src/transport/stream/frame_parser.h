#pragma once

#include <array>

#include <rdma/fabric.h>
#include "transport/frame_block.h"
#include "transport/preamble.h"
#include "transport/stream/byte_queue.h"
#include "transport/thresholds.h"

namespace weft {

// Turns a byte stream into frames, with no I/O of its own. Many small frames come out of one read, and a
// large payload is read straight to where it belongs. A `Sink` has LinkUser's place_for() and on_frame().
class FrameParser {
 public:
  enum class Start { kPreamble, kFrame };
  explicit FrameParser(Start start = Start::kPreamble) : greeted_(start == Start::kFrame) {}

  // Where the next bytes of the stream should be read to. The first piece may be empty.
  template <class Sink>
  std::array<iovec, 2> room(Sink& sink) {
    std::array<iovec, 2> pieces{};
    size_t read_size = read_size_;
    if (const size_t missing = large_.payload_size - placed_; missing != 0) {
      place_ = sink.place_for(large_header(), large_.payload_size);
      // If the place was withdrawn half-way, the rest of the payload still has to be read somewhere.
      if (place_ == nullptr && !spill_) spill_ = allocate_bytes(large_.payload_size);
      if (spill_) place_ = spill_.get();
      pieces[0] = {place_ + placed_, missing};
      read_size = kShortRead;
    }
    pieces[1] = {queue_.reserve(read_size), read_size};
    return pieces;
  }

  // `size` bytes were read into room().
  template <class Sink>
  void parse(size_t size, Sink& sink) {
    if (const size_t missing = large_.payload_size - placed_; missing != 0) {
      const size_t taken = std::min(size, missing);
      placed_ += taken;
      size -= taken;
      if (taken < missing) return;
      sink.on_frame(large_header(), Bytes(place_, placed_));
      large_ = {};
      placed_ = 0;
      spill_.reset();
    } else if (size == read_size_) {
      read_size_ = std::min(4 * read_size_, kLongRead);
    }
    queue_.commit(size);
    if (greeted_ || take_preamble()) take_frames(sink);
  }

  // For bytes that have been read elsewhere.
  template <class Sink>
  void feed(Bytes bytes, Sink& sink) {
    while (!bytes.empty()) {
      size_t size = 0;
      for (const iovec& piece : room(sink)) {
        const Bytes part = bytes.subspan(size, std::min(piece.iov_len, bytes.size() - size));
        copy_bytes(static_cast<std::byte*>(piece.iov_base), part);
        size += part.size();
      }
      bytes = bytes.subspan(size);
      parse(size, sink);
    }
  }

  [[nodiscard]] bool greeted() const { return greeted_; }
  // The bytes of a frame that is not whole yet.
  [[nodiscard]] size_t held() const { return placed_ + queue_.size(); }
  void release_memory() { queue_.release_if_empty(); }

 private:
  // Reads stay short while large frames come, since whatever they bring of a large payload is copied.
  static constexpr size_t kShortRead = 4 * kKiB;
  static constexpr size_t kLongRead = 256 * kKiB;

  [[nodiscard]] Bytes large_header() const { return Bytes(header_).first(large_.header_size); }

  bool take_preamble() {
    if (queue_.size() < sizeof(Preamble)) return false;
    check_preamble(queue_.bytes());
    queue_.consume(sizeof(Preamble));
    return greeted_ = true;
  }

  template <class Sink>
  void take_frames(Sink& sink) {
    while (queue_.size() >= sizeof(FramePrefix)) {
      const auto prefix = load<FramePrefix>(queue_.bytes().data());
      if (prefix.header_size == 0 || prefix.header_size > kMaxHeader || prefix.header_size % 8 != 0 ||
          prefix.payload_size > kTcpTraits.max_payload) {
        fail(FI_EPROTO, "the stream holds a frame with a header of {} bytes and a payload of {}",
             prefix.header_size, prefix.payload_size);
      }
      const Bytes body = queue_.bytes().subspan(sizeof prefix);
      if (body.size() < prefix.header_size) return;
      const Bytes header = body.first(prefix.header_size);
      const Bytes rest = body.subspan(prefix.header_size);
      if (rest.size() < prefix.payload_size) {
        if (prefix.payload_size > kTcpTraits.eager_limit) begin_large(prefix, header, rest, sink);
        return;
      }
      queue_.consume(sizeof prefix + header.size() + prefix.payload_size);
      sink.on_frame(header, rest.first(prefix.payload_size));
    }
  }

  template <class Sink>
  void begin_large(FramePrefix prefix, Bytes header, Bytes start, Sink& sink) {
    std::byte* place = sink.place_for(header, prefix.payload_size);
    // Without a place the payload stays in the queue, which grows with the bytes that really come and not
    // with the size that a stranger claims.
    if (place == nullptr) return;
    copy_bytes(place, start);
    copy_bytes(header_.data(), header);
    large_ = prefix;
    placed_ = start.size();
    read_size_ = kShortRead;
    queue_.consume(queue_.size());
  }

  ByteQueue queue_;
  size_t read_size_ = kShortRead;
  bool greeted_;

  // The frame whose payload is being read in place, if its payload size is not zero.
  FramePrefix large_{};
  size_t placed_ = 0;
  std::byte* place_ = nullptr;
  HeapBytes spill_;
  std::array<std::byte, kMaxHeader> header_;
};

}  // namespace weft
