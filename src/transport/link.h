// What the engine needs from a transport.
#pragma once

#include <cassert>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/event/poller.h"
#include "base/list.h"
#include "transport/direct_reads.h"
#include "transport/frame_block.h"
#include "transport/owned_frame.h"

namespace weft {

namespace shm {
class ShmLink;
}

// Changes whenever a release could no longer understand its predecessor's bytes.
inline constexpr uint32_t kWireVersion = 2;

// A header is opaque to transports: a multiple of 8 bytes, from 8 to this many.
inline constexpr size_t kMaxHeader = 128;
// Every link carries a frame with this much payload.
inline constexpr size_t kGuaranteedPayload = 8192;
// A link that keeps what it sends copies a shorter payload, even if it is lent.
inline constexpr size_t kShortestLoan = size_t{128} << 10;

// The sizes at which the engine changes protocol on a kind of link (transport/thresholds.h).
struct LinkTraits {
  std::string_view name;
  // The largest payload of one frame; longer data travels in several.
  size_t max_payload;
  // Up to here, a message or a write is a single frame. At least kGuaranteedPayload.
  size_t eager_limit;
  // Up to here, a message's data follows its request to send at once. Beyond, it waits for a match.
  size_t unsolicited_limit;
  // What a session may send before its peer has given it credit: one message that closing would copy, and
  // some short ones.
  size_t first_credit = size_t{260} << 10;
  // Whether a post waits a moment for its CTS, because only the sender can move the data.
  bool cts_is_worth_a_wait = false;
  // From here on, expose() and push() are worth trying.
  size_t direct_from = SIZE_MAX;
  // The most that one push() takes.
  size_t max_push = SIZE_MAX;
  // Whether a device makes the pushes. Each then outlasts its call, and withdrawing an exposure that it may
  // still meet can break the connection.
  bool pushes_by_device = false;
  // A peer that is silent for so long is taken to be away, and direct_reads() are worth trying.
  Clock::duration read_directly_after{};
  // What is pulled first of a message whose sender may come back at any moment.
  size_t first_pull = size_t{128} << 10;
  // How long a peer that is in a call may need for each KiB that the system has buffered for it.
  Clock::duration time_per_kib{};
  // Whether it uses no network, not even loopback.
  bool within_host = false;
  // Whether a frame that send() accepted is already within the peer's reach.
  bool sent_means_transmitted = false;
  // Whether a session on it goes on over another connection when this one breaks (transport/resume). Only a
  // device may push on such a link, and the keys of its windows have 32 bits.
  bool resumable = false;
  // Whether the kernel vouches that the peer is a live process of our own user. Its silence is then no reason
  // to drop it.
  bool same_user = false;
};

// Lets the peer write into a buffer, or its device read one. Once the destructor has returned, it no longer
// can.
class Exposure {
 public:
  explicit Exposure(Window window) : window_(window) {}
  Exposure(const Exposure&) = delete;
  Exposure& operator=(const Exposure&) = delete;
  virtual ~Exposure() = default;

  [[nodiscard]] Window window() const { return window_; }
  // The peer has said that it has done with the buffer.
  virtual void on_filled() {}

 private:
  Window window_;
};

// A read of the peer's memory that a device makes. Once the destructor has returned, the device no longer
// touches the target.
class DevicePull {
 public:
  class Listener {
   public:
    // Only takes note. Without success, the target's bytes are undefined.
    virtual void on_pulled(bool succeeded) noexcept = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~DevicePull() = default;
};

// Stands for payloads that links refer to instead of copying them (Link::lend and lend_push). A link lets go
// of each when the peer has it, which is before any answer to that frame is delivered.
class Loan {
 public:
  class Borrower : public Listed<Loan> {
   public:
    // Must stop referring to the lender's memory.
    virtual void give_back() noexcept = 0;

   protected:
    ~Borrower() = default;
  };

  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { recall(); }

  void add(Borrower& borrower) { borrowers_.push_back(borrower); }
  [[nodiscard]] bool empty() const { return borrowers_.empty(); }
  // Afterwards the payloads may change or vanish. The links copy those that they still need.
  void recall() noexcept {
    for (; !borrowers_.empty(); borrowers_.pop_front()) borrowers_.front().give_back();
  }

 private:
  List<Borrower, Loan> borrowers_;
};

struct Frame {
  Bytes header;
  Bytes payload;
};

// A link's user had no memory for a frame, which has had no effect. A link that can have the frame sent again
// need not end.
struct FrameDeclined : std::bad_alloc {
  // The start of its header, which tells it from the others of an on_frames().
  const std::byte* header = nullptr;
};

// Runs `step`, which takes a frame or else changes nothing.
template <class Step>
[[gnu::always_inline]] inline auto or_decline(Step step) {
  try {
    return step();
  } catch (const std::bad_alloc&) {
    throw FrameDeclined();
  }
}

// Hears from a link. A callback may send, but must not destroy the link; if it throws, the link ends
// with that failure.
class LinkUser {
 public:
  // The bytes last until the call returns, and a peer that shares them may still be changing them.
  virtual void on_frame(Bytes header, Bytes payload) = 0;
  // Several frames in one virtual call, from a link that has them all at hand.
  virtual void on_frames(std::span<const Frame> frames) {
    for (const Frame& frame : frames) on_frame(frame.header, frame.payload);
  }
  // Where a large payload belongs, for a link that can receive it there, or null. The link asks again
  // before each read, since the place can be withdrawn, and then calls on_frame() as usual.
  virtual std::byte* place_for(Bytes /*header*/, size_t /*size*/) { return nullptr; }
  // The frames that were at hand have been delivered.
  virtual void on_batch_end() {}
  // A send() or push() that found no room is worth trying again.
  virtual void on_room() = 0;
  // The last callback, after every frame that arrived. FI_ECONNREFUSED means that nobody was there.
  virtual void on_end(const Failure& cause) noexcept = 0;
  // False while the frames that have arrived are not enough to admit the peer.
  [[nodiscard]] virtual bool admits_peer() const { return true; }
  // Whether it would matter at once if the peer had died.
  [[nodiscard]] virtual bool waits_for_peer() const { return true; }

 protected:
  ~LinkUser() = default;
};

struct InLobby;

// An ordered, reliable flow of frames to and from one peer. It calls its user only from the poller and
// from receive(). It needs progress (Task::set_needs_progress) while it connects or holds bytes that have not
// left. Destroying it cuts the flow at once, which the peer takes for a death.
class Link : public Task, public Listed<InLobby> {
 public:
  enum class Push { kTaken, kNoRoom, kImpossible };

  Link(Poller& poller, const LinkTraits& traits) noexcept : Task(poller), traits_(&traits) {}
  ~Link() override;

  // A lobby is under the lock of its port's poller.
  void leave_poller() noexcept override {
    Listed<InLobby>::unlink();
    Task::leave_poller();
  }

  virtual void attach(LinkUser& user) { user_ = reader_ = &user; }
  // For a user that would only pass frames and the ends of batches on: `reader` gets them instead.
  void deliver_to(LinkUser& reader) { reader_ = &reader; }
  [[nodiscard]] LinkUser& user() const { return *user_; }
  // Until the next attach(), nothing may run the link.
  void forget_user() { user_ = reader_ = nullptr; }
  // Hands frames that an earlier user has read on to the next one, which must call receive() before the
  // poller runs the link again. That call delivers them first. If the link has ended by then, it then reports
  // the end, even if the earlier user has heard of it too.
  void put_back(std::vector<OwnedFrame> frames) noexcept;

  // Takes the whole frame, keeping no reference to it, or takes nothing and calls on_room() later. A
  // link that is not connected yet has no room. `more` promises another frame at once, so this one may
  // wait for it, though no longer than until the next round, which the caller must see to if it has none.
  virtual bool send(Bytes header, Bytes payload, bool more) = 0;
  // As send(), and a frame that is taken is also appended to `block`, where it fits. The link may send from
  // there.
  virtual bool send_and_keep(Bytes header, Bytes payload, bool more, FrameBlock& block) {
    if (!send(header, payload, more)) return false;
    block.append(header, payload);
    return true;
  }
  // As send(), but `payload` stays as it is until the peer has answered this or a later frame, or `loan` is
  // recalled. A link that may have to send it again then needs no copy.
  virtual bool lend(Bytes header, Bytes payload, Loan& /*loan*/) { return send(header, payload, false); }
  // Shows the headers of the frames that the peer is not known to have, if the link keeps track of them.
  virtual void visit_unacknowledged(const std::function<void(Bytes header)>& /*visitor*/) const {}
  // Whether it has ended because the peer, which lives, had given up on this side.
  [[nodiscard]] virtual bool given_up_by_peer() const { return false; }
  // Delivers what has arrived, without waiting for the poller to notice.
  void receive() noexcept;
  // No frame will follow. The link ends once the peer is sure to get all that was sent.
  virtual void finish() = 0;

  // For a link that was accepted. dismiss() ends one whose peer is not identified, unless that could lose
  // what a real peer has sent.
  [[nodiscard]] virtual bool peer_identified() const {
    return bytes_received_ != 0 && user_ != nullptr && user_->admits_peer();
  }
  virtual void dismiss(const Failure& cause) noexcept { on_failure(cause); }

  // Null unless frames go straight into shared memory, where a virtual call would be much of their cost.
  virtual shm::ShmLink* as_shm() { return nullptr; }

  // Direct access, which the engine can always do without. Null if `buffer` cannot be exposed. The
  // window is usable once the peer has a frame that was sent after this call.
  virtual std::unique_ptr<Exposure> expose(MutableBytes /*buffer*/) { return nullptr; }
  // Writes `data` at `offset` into the peer's exposed buffer; the bytes are there before any later frame
  // is delivered. For a device, `data` stays valid until the peer has answered such a frame, or
  // settle_pushes().
  virtual Push push(Window /*window*/, size_t /*offset*/, Bytes /*data*/) { return Push::kImpossible; }
  // As push(), and `data` also stays valid until the link lets go of it, or `loan` is recalled. A link that
  // may have to write it again takes no other push.
  virtual Push lend_push(Window window, size_t offset, Bytes data, Loan& /*loan*/) {
    return push(window, offset, data);
  }
  // For the peer's pull(). Withdrawing it under that breaks the connection.
  virtual std::unique_ptr<Exposure> expose_source(Bytes /*source*/) { return nullptr; }
  // Has a device fill `target` from the start of an exposed source. Null if it cannot.
  virtual std::unique_ptr<DevicePull> pull(Window /*source*/, MutableBytes /*target*/,
                                           DevicePull::Listener& /*listener*/) {
    return nullptr;
  }
  // Returns once no device will touch a buffer that was pushed.
  virtual void settle_pushes() noexcept {}

  // Whether it goes on, and loses nothing, when the connection beneath it breaks.
  [[nodiscard]] virtual bool survives_breaks() const { return false; }
  // How often it has done so.
  [[nodiscard]] virtual uint32_t resumptions() const { return 0; }
  // Why it does not use this host's RDMA device. Empty if it does, or if there is none that it could use.
  [[nodiscard]] virtual std::string_view why_not_rdma() const { return {}; }

  // Whether the peer is in the middle of a copy to or from our memory, and so is not away.
  [[nodiscard]] virtual bool peer_is_copying() const { return false; }
  // Null unless the two ends can read each other's memory. It lasts as long as the link.
  virtual DirectReads* direct_reads() noexcept { return nullptr; }

  [[nodiscard]] const LinkTraits& traits() const { return *traits_; }
  [[nodiscard]] bool ended() const { return ended_; }
  virtual void count_direct(size_t sent, size_t received) {
    bytes_sent_ += sent;
    bytes_received_ += received;
  }
  // Headers, payloads, and what went by direct access.
  [[nodiscard]] virtual uint64_t bytes_sent() const { return bytes_sent_; }
  [[nodiscard]] virtual uint64_t bytes_received() const { return bytes_received_; }
  // The bytes that have moved either way, parts of frames included. Only its changes mean anything.
  [[nodiscard]] virtual uint64_t traffic() const { return bytes_sent_ + bytes_received_; }

 protected:
  // Delivers frames with deliver(), then calls end_batch(). Returns whether there were any.
  virtual bool take_input() = 0;

  void deliver(Bytes header, Bytes payload) {
    assert(!handing_over_);
    bytes_received_ += header.size() + payload.size();
    reader_->on_frame(header, payload);
  }
  void deliver(std::span<const Frame> frames, size_t bytes) {
    assert(!handing_over_);
    bytes_received_ += bytes;
    reader_->on_frames(frames);
  }
  void end_batch() { reader_->on_batch_end(); }
  // The eager limit and pushes_by_device must stay as they are, and max_payload must not shrink.
  void change_traits(const LinkTraits& traits) { traits_ = &traits; }
  void count_sent(size_t bytes) { bytes_sent_ += bytes; }
  void forget_traffic() { bytes_sent_ = bytes_received_ = 0; }
  // Stops the task, closes its descriptor and tells the user, once.
  void end(const Failure& cause) noexcept;
  void on_failure(const Failure& failure) noexcept override { end(failure); }

 private:
  friend class Lobby;

  void deliver_put_back() noexcept;
  void remember(const Failure& cause) noexcept;

  const LinkTraits* traits_;
  LinkUser* user_ = nullptr;
  LinkUser* reader_ = nullptr;
  uint64_t bytes_sent_ = 0;
  uint64_t bytes_received_ = 0;
  bool ended_ = false;
  // From put_back() until those frames have been delivered. The end is not reported meanwhile.
  bool handing_over_ = false;
  std::vector<OwnedFrame> put_back_;
  // Null until the link ends, and afterwards too if there was no memory for it.
  std::unique_ptr<Failure> cause_;
  Clock::time_point entered_lobby_at_;
};

}  // namespace weft
