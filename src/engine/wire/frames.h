// The headers that two engines exchange, as they lie on the wire. docs/wire.md gives them byte by byte, and
// only codec.h makes or reads them.
#pragma once

#include <array>
#include <cstdint>

#include "base/net/address.h"
#include "base/text.h"
#include "engine/wire/limits.h"
#include "transport/port.h"

namespace weft {

// Messages of different spaces never match each other's receives.
enum class Space : uint8_t { kPlain, kTagged, kCollective };
inline constexpr size_t kSpaces = 3;

// The transmit and the receive context with one index. Only a scalable endpoint has more than lane 0.
using Lane = uint8_t;

namespace wire {

enum class Kind : uint8_t {
  kHello = 1,      // Hello or ConnectionRequest; the payload is a connection's user data, or else Particulars
  kReject,         // BaseHeader; the payload is user data
  kGoodbye,        // BaseHeader
  kThrottle,       // BaseHeader; `detail` is a Throttle
  kEager,          // Eager; the payload is the whole message
  kRts,            // Rts, or RtsWithSource; the payload may be MemoryHandles
  kCts,            // Cts
  kData,           // Chunk of the message or write that `id` names
  kWrite,          // Write and `detail` Segments; with kAwaitsCts, the payload may be MemoryHandles
  kRead,           // Read and `detail` Segments
  kAtomic,         // Atomic and `detail` Segments; the payload is the operands, then the comparands
  kAck,            // BaseHeader: the oldest `id` unanswered requests succeeded
  kResult,         // Chunk for the oldest unanswered request; `detail` is a Refusal
  kRepeat,         // Repeat
  kGap,            // Gap
  kHold,           // BaseHeader; requests with remote CQ data wait from a `detail` of 1 until one of 0
  kPart,           // BaseHeader; `detail` is a PartStep
  kClosing,        // BaseHeader; the sender has closed and will ask for nothing, but awaits a CTS before its
                   // goodbye
  kCreditRequest,  // CreditRequest
  kCredit,  // BaseHeader; answers a kCreditRequest with `id` bytes more. `detail` is 1 if it needed more
  kInvite,  // BaseHeader; messages that closing would not copy may go unsolicited from a `detail` of 1 until
            // one of 0
  kLossKnown,  // BaseHeader; the job's user has been told of a lost rank (engine/job/loss_notice.h)
  kUnmap,      // BaseHeader; the sender may free the device memory whose handles it has sent
  // Kinds from 0xf0 on belong to the links that wrap another. These are the first frames of a resuming link
  // and of a guarded one.
  kOpenSession = 0xf0,
  kChallenge = 0xfe,
};

// The bits of BaseHeader::flags.
inline constexpr uint8_t kNoFlags = 0;
inline constexpr uint8_t kHasData = 1;      // `data` is remote CQ data
inline constexpr uint8_t kWantsAnswer = 2;  // writes, reads and atomics are answered even without it
inline constexpr uint8_t kUnsolicited = 4;  // kData frames follow unasked
inline constexpr uint8_t kAwaitsCts = 8;    // kData frames follow a kCts
inline constexpr uint8_t kDirect = 16;      // `window` is valid
inline constexpr uint8_t kLast = 32;        // the last Chunk
inline constexpr uint8_t kConnecting = 64;  // a Hello between connected endpoints
// The last bit has a meaning for each kind of frame that uses it.
inline constexpr uint8_t kNoHurry = 128;    // a request whose answer nobody awaits, so it may wait a round
inline constexpr uint8_t kWithdrawn = 128;  // a kData that ends its transfer early; `detail` is a Refusal
inline constexpr uint8_t kCopied = 128;     // a kCts whose sender has copied the data by its handle

// What an engine may do without. Each is used only once both greetings have listed it.
using Features = uint32_t;
inline constexpr Features kRepeats = 1;  // understands kRepeat
inline constexpr Features kAllFeatures = kRepeats;

// What a sender must keep until further notice: nothing, the data of its messages, or their RTS too.
enum class Throttle : uint8_t { kOff, kData, kMessages };

// engine/session/parting.h says what each means.
enum class PartStep : uint8_t { kAsk, kAgree, kDecline, kDone };

// Why a target did not do what it was asked.
enum class Refusal : uint8_t {
  kNone,
  kUnknownKey,
  kOutOfRange,
  kNotPermitted,
  kRegionClosed,
  kNoSuchContext,
  kNoCapability,
  kCopyFailed
};

// Starts every header.
struct BaseHeader {
  Kind kind;
  uint8_t flags;
  // In a Hello, the lane that it is for. Otherwise zero.
  Lane lane;
  // The Space of a message, the sender's lane in a Hello, and otherwise as Kind says.
  uint8_t detail;
  uint32_t id;
};

struct Hello {
  [[nodiscard]] Lane from_lane() const { return base.detail; }
  [[nodiscard]] Lane to_lane() const { return base.lane; }
  [[nodiscard]] WakeId wake_id() const { return base.id; }
  [[nodiscard]] bool connecting() const { return (base.flags & kConnecting) != 0; }

  BaseHeader base;
  uint16_t oldest_version;
  uint16_t newest_version;
  Features features;
  // Greater for each endpoint that takes an address, as far as the clock allows, so that a restart is seen.
  uint64_t incarnation;
  Address name;
};

// Which process of a parallel job an endpoint belongs to. It is for people, and nothing relies on it.
struct Introduction {
  [[nodiscard]] std::string_view host() const { return bounded_text(host_name.data(), host_name.size()); }

  uint32_t rank;
  uint32_t pid;
  // Padded with zeros.
  std::array<char, 64> host_name;
};

// The payload of a connectionless endpoint's Hello. It ends after the last part that there is.
struct Particulars {
  // A second address of the sender, or an empty one.
  Address alias;
  Introduction introduction;
};

// The Hello of a client. A listener on the wildcard learns from it which of its addresses was called.
struct ConnectionRequest {
  Hello hello;
  Address called;
};

// So far, `base.id` sessions from the sender's lane to this one have ended with operations that had completed
// and may not have arrived.
struct Gap {
  BaseHeader base;
  // That of the endpoint they were for, or zero if it had never greeted.
  uint64_t incarnation;
};

struct CreditRequest {
  BaseHeader base;
  // What is left of the sender's credit.
  uint32_t unused;
  // What its next operation takes.
  uint32_t needed;
};

// Remote CQ data that fits in 32 bits, as MPI's ranks do, travels in `id`, and `data` is left off. With a
// small payload, two such messages then share a cache line.
struct Eager {
  static constexpr size_t kShortSize = 16;

  BaseHeader base;
  uint64_t tag;
  uint64_t data;
};

// Ready to send: a message without its data. `id` names the transfer.
struct Rts {
  BaseHeader base;
  uint64_t tag;
  uint64_t data;
  uint64_t size;
};

// With kDirect: the receiver may pull the data from `window` if the sender is slow to answer the CTS.
struct RtsWithSource {
  Rts rts;
  Window window;
};

// Clear to send the first `size` bytes. With none, it discards the message.
struct Cts {
  BaseHeader base;
  uint64_t size;
  Window window;
};

// Continues a transfer: first `placed` bytes that went into the window by direct access, then the payload.
struct Chunk {
  BaseHeader base;
  uint64_t placed;
};

// A range of the target's memory.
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

// What an atomic computes: an arithmetic::Form, an fi_op and an fi_datatype.
struct alignas(uint64_t) AtomicOp {
  uint16_t form;
  uint16_t op;
  uint32_t datatype;
};

struct Atomic {
  BaseHeader base;
  uint64_t data;
  AtomicOp what;
};

// A Write, Read or Atomic, of whose segments the first `request.base.detail` travel.
template <class Request, size_t kRoom = limits::kPieces>
struct Rma {
  Request request;
  std::array<Segment, kRoom> segments;
};

// The session's latest write or atomic of one segment once more, with another address and payload, and `id`
// as its remote CQ data. With a small payload, two of these share a cache line.
struct Repeat {
  BaseHeader base;
  uint64_t address;
};

// What a sender may have outstanding in one session, and so what a receiver must be ready to remember.
inline constexpr size_t kMaxAwaitingCts = size_t{1} << 18;
inline constexpr size_t kMaxUnansweredReads = 4096;

// The memory that an unexpected message takes beyond its data, with every index that matching may build. It
// is charged to the sender's credit and to the receiver's budget.
inline constexpr size_t kMessageCost = 256;
inline constexpr size_t kRtsCost = 576;
// The largest share of credit that a sender is given. It exceeds what a connection holds.
inline constexpr size_t kMostCredit = size_t{8} << 20;

static_assert(sizeof(Rma<Atomic>) <= kMaxHeader);
static_assert(2 * limits::kAtomicSize <= kGuaranteedPayload);

}  // namespace wire
}  // namespace weft
