// The headers of the frames that two engines exchange. docs/architecture.md shows the conversations.
#pragma once

#include <rdma/fi_errno.h>

#include <array>
#include <bit>
#include <cstdint>

#include "base/bytes.h"
#include "base/failure.h"
#include "base/net/address.h"
#include "engine/wire/limits.h"
#include "transport/link.h"

namespace weft {

// Messages of different spaces never match each other's receives.
enum class Space : uint8_t { kPlain, kTagged, kCollective };
inline constexpr size_t kSpaces = 3;

namespace wire {

enum class Kind : uint8_t {
  kHello = 1,  // Hello; the payload is a connection's user data
  kReject,     // BaseHeader; the payload is user data
  kGoodbye,    // BaseHeader
  kThrottle,   // BaseHeader; `detail` is 1 to start and 0 to stop
  kMessage,    // Message, with all its data
  kRts,        // Rts
  kCts,        // Cts
  kData,       // Chunk, of the message or write named by `id`
  kWrite,      // Write and `detail` Segments
  kRead,       // Read and `detail` Segments
  kAtomic,     // Atomic and `detail` Segments; the payload is the operands, then the comparands
  kAck,        // BaseHeader: the oldest `id` unanswered requests succeeded
  kResult,     // Chunk, for the oldest unanswered request; `detail` is a Refusal
  kRepeat,     // Repeat
  // Taken by the link that checks an authorisation key.
  kChallenge = 0xfe,
};

// The bits of BaseHeader::flags.
inline constexpr uint8_t kNoFlags = 0;
inline constexpr uint8_t kHasData = 1;      // `data` is remote CQ data
inline constexpr uint8_t kWantsAnswer = 2;  // writes, reads and atomics are answered even without it
inline constexpr uint8_t kPushed = 4;       // kData frames follow unasked
inline constexpr uint8_t kAwaitsCts = 8;    // kData frames follow a kFetch
inline constexpr uint8_t kDirect = 16;      // `window` is valid
inline constexpr uint8_t kLast = 32;        // the last Chunk
inline constexpr uint8_t kConnecting = 64;  // a Hello between connected endpoints
// The last bit has a meaning for each kind of frame that uses it.
inline constexpr uint8_t kNoHurry = 128;    // a request whose answer nobody awaits, so it may wait a round
inline constexpr uint8_t kWithdrawn = 128;  // a kData that ends its transfer unfinished

struct BaseHeader {
  Kind kind;
  uint8_t flags;
  // The receive context at the target.
  uint8_t context;
  // The Space of a message; otherwise as Kind says.
  uint8_t detail;
  uint32_t id;
};

struct Hello {
  BaseHeader base;
  // Greater for each endpoint that takes an address, as far as the clock allows, so that a restart is seen.
  uint64_t incarnation;
  Address name;
};

// Remote CQ data that fits in 32 bits, as MPI's ranks do, travels in `id`, and `data` is left off. With a
// small payload, two such messages then share a cache line.
struct Message {
  static constexpr size_t kShortSize = 16;

  [[nodiscard]] size_t size() const { return data > UINT32_MAX ? sizeof(Message) : kShortSize; }

  BaseHeader base;
  uint64_t tag;
  uint64_t data;
};

// Always whole: `id` names the transfer.
struct Rts {
  Message message;
  uint64_t size;
};

// Asks for the first `size` bytes. With none, it discards the message.
struct Cts {
  BaseHeader base;
  uint64_t size;
  Window window;
};

// Continues a transfer: first `placed` bytes that were pushed into the window, then the payload.
struct Chunk {
  BaseHeader base;
  uint64_t placed;
};

struct Segment {
  uint64_t address;
  uint64_t size;
  uint64_t key;
};

struct Write {
  BaseHeader base;
  uint64_t data;
};

struct Read {
  BaseHeader base;
  Window window;
};

struct Atomic {
  BaseHeader base;
  uint64_t data;
  uint16_t form;
  uint16_t op;
  uint32_t datatype;
};

template <class Request>
struct WithSegment {
  Request request;
  Segment segment;
};

// The link's latest write or atomic of one segment once more, with another address and payload, and `id` as
// its remote CQ data. With a small payload, two of these share a cache line.
struct Repeat {
  BaseHeader base;
  uint64_t address;
};

// These assemble whole words in registers. A word that was stored in pieces cannot be loaded until those
// stores, and all before them, have reached the cache.
inline BaseHeader make_lead(Kind kind, uint8_t flags, uint8_t context, uint8_t detail) {
  return std::bit_cast<BaseHeader>(static_cast<uint64_t>(kind) | uint64_t{flags} << 8 |
                                   uint64_t{context} << 16 | uint64_t{detail} << 24);
}
inline BaseHeader with_id(BaseHeader base, uint32_t id) {
  return std::bit_cast<BaseHeader>(std::bit_cast<uint64_t>(base) | uint64_t{id} << 32);
}
inline Atomic make_atomic(BaseHeader base, uint64_t data, uint16_t form, uint16_t op, uint32_t datatype) {
  return std::bit_cast<Atomic>(
      std::array{std::bit_cast<uint64_t>(base), data, form | uint64_t{op} << 16 | uint64_t{datatype} << 32});
}

static_assert(sizeof(Atomic) + limits::kPieces * sizeof(Segment) <= kMaxHeader);
static_assert(2 * limits::kAtomicSize <= kGuaranteedPayload && limits::kInjectSize <= kGuaranteedPayload);

// Why a target did not do what it was asked.
enum class Refusal : uint8_t {
  kNone,
  kUnknownKey,
  kOutOfRange,
  kNotPermitted,
  kRegionClosed,
  kNoSuchContext
};

inline Failure explain(Refusal refusal) {
  switch (refusal) {
    case Refusal::kUnknownKey: return {FI_EKEYREJECTED, "the target has no enabled region with that key"};
    case Refusal::kOutOfRange: return {FI_EACCES, "the address range lies outside the target's region"};
    case Refusal::kNotPermitted:
      return {FI_EACCES, "the target's region was not registered for this kind of access"};
    case Refusal::kRegionClosed: return {FI_EKEYREJECTED, "the target closed the region during the transfer"};
    case Refusal::kNoSuchContext: return {FI_EINVAL, "the target has no receive context with that index"};
    default:
      return {FI_EREMOTEIO, "the target refused with the unknown reason {}", static_cast<int>(refusal)};
  }
}

// What a sender may have outstanding on one link, and so what a receiver must be ready to remember.
inline constexpr size_t kMaxAnnounced = size_t{1} << 18;
inline constexpr size_t kMaxUnansweredReads = 4096;

[[noreturn]] inline void fail_header(Bytes header) {
  fail(FI_EPROTO, "it sent a frame of kind {} with a header of {} bytes", static_cast<int>(header[0]),
       header.size());
}

// A private copy, so that a peer in shared memory cannot change a field after it was checked.
template <class Header>
[[gnu::always_inline]] inline Header parse(Bytes header) {
  if (header.size() < sizeof(Header)) [[unlikely]]
    wire::fail_header(header);
  return load<Header>(header.data());
}

[[gnu::always_inline]] inline Message parse_message(Bytes header) {
  if (header.size() != Message::kShortSize) return parse<Message>(header);
  const auto base = load<BaseHeader>(header.data());
  return {base, load<uint64_t>(header.data() + sizeof base), base.id};
}

// The first frame of a link.
inline Hello parse_hello(Bytes header, Bytes payload) {
  const Kind kind = parse<BaseHeader>(header).kind;
  if (kind == Kind::kChallenge)
    fail(FI_EKEYREJECTED, "it uses an authorisation key and this endpoint has none");
  const auto hello = parse<Hello>(header);
  if (kind != Kind::kHello || !hello.name.well_formed() || hello.incarnation == 0 ||
      payload.size() > limits::kConnectionDataSize) {
    fail(FI_EPROTO, "its first frame is no greeting");
  }
  return hello;
}

}  // namespace wire
}  // namespace weft
