// Direct access over shm: one copy, by cross-memory attach, of which each process makes half.
//
// Sharing. The sender offers one half, writes the other, and then takes its offer back unless the receiver
// has taken it. So a receiver that is busy holds nothing up. Only the sender says that bytes were placed,
// once both halves are done and while its source is still valid; whatever a receiver reads from a source that
// was withdrawn is therefore never reported as data.
//
// Barring. A receiver may take a buffer back at any time, even from a sender that was stopped just before
// writing to it. The sender stores `writer`, loads `barred`, and makes its call; the receiver stores `barred`
// and loads `writer`. All four are sequentially consistent, so one of the two sees the other. If the receiver
// sees a writer, it empties `targets`, from which the kernel has yet to learn where to write, and waits only
// for as long as that thread may be inside the call. A signal or a freezer usually halts a thread just as a
// call returns, so the call itself clears `writer` with its last bytes.
//
// One refusal by the kernel, or one buffer taken back in mid-transfer, switches it off for that direction of
// the link.
#pragma once

#include <atomic>
#include <optional>

#include "base/list.h"
#include "transport/shm/chooser.h"
#include "transport/shm/neighbour.h"
#include "transport/thresholds.h"

namespace weft::shm {

// What one side shows the other in shared memory. All but `identity` concerns it as a sender.
struct CmaControl {
  enum Offer : uint32_t { kNone, kOpen, kTaken, kDone, kFailed };
  struct Half {
    uint64_t key;
    uint64_t offset;
    uint64_t size;
    uint64_t source;
  };

  // Stored with release and loaded with acquire, which hands `half` over, and then the bytes.
  Offer offer;
  Half half;

  ThreadId writer;
  uint32_t barred;
  // The data's place, and then `writer`, in the receiver's addresses.
  std::array<iovec, 2> targets;

  Identity identity;
};

class CrossMemory {
 public:
  CrossMemory(ProcessId peer, CmaControl& ours, CmaControl& theirs);
  CrossMemory(const CrossMemory&) = delete;
  CrossMemory& operator=(const CrossMemory&) = delete;
  ~CrossMemory();

  // As a receiver.
  std::unique_ptr<Exposure> expose(MutableBytes buffer);
  // Returns whether there was an offer to take. If so, the sender may be waiting to hear of it.
  bool take_offer() { return !exposed_.empty() && offer_of(theirs_) == CmaControl::kOpen && read_half(); }

  // As a sender. `announce` tells the peer of an offer. After kNoRoom, the same call is to be made again
  // once peer_is_done().
  template <class Announce>
  Link::Push push(Window window, size_t offset, Bytes data, Announce announce) {
    const Job job{window.key, offset, data.data(), data.size()};
    if (!peer_is_done()) return Link::Push::kNoRoom;
    if (job_ != job) {
      if (!begin(job)) return Link::Push::kImpossible;
      announce();
      if (!write_halves(window)) return give_up();
    }
    return peer_is_done() ? conclude() : Link::Push::kNoRoom;
  }
  [[nodiscard]] bool peer_is_done() const { return offer_of(ours_) != CmaControl::kTaken; }
  [[nodiscard]] bool peer_is_copying() const {
    return !peer_is_done() || std::atomic_ref(theirs_.writer).load(std::memory_order_relaxed) != 0;
  }
  [[nodiscard]] const Neighbour& peer() const { return peer_; }
  void note_sent_by_ring(size_t bytes) { chooser_.on_sent_by_ring(bytes); }

 private:
  // It may outlive its owner.
  struct ExposedBuffer final : Exposure, Listed<> {
    ExposedBuffer(CrossMemory& owner, MutableBytes buffer)
        : Exposure({reinterpret_cast<uintptr_t>(buffer.data()), ++owner.last_key_}),
          owner(owner),
          buffer(buffer) {}
    ~ExposedBuffer() override {
      if (is_linked()) owner.bar_writer();
    }
    void on_filled() override { unlink(); }

    CrossMemory& owner;
    MutableBytes buffer;
  };
  struct Job {
    uint64_t key;
    size_t offset;
    const std::byte* source;
    size_t size;
    bool operator==(const Job&) const = default;
  };

  static CmaControl::Offer offer_of(CmaControl& cma) {
    return std::atomic_ref(cma.offer).load(std::memory_order_acquire);
  }

  bool read_half();
  void bar_writer() noexcept;

  bool begin(const Job& job);
  [[nodiscard]] Job half_of_job(bool ours) const;
  bool write_halves(Window window);
  bool write(Window window, const Job& half);
  Link::Push conclude();
  Link::Push give_up();

  CmaControl& ours_;
  CmaControl& theirs_;
  Neighbour peer_;

  List<ExposedBuffer> exposed_;
  uint64_t last_key_ = 0;
  bool exposes_;
  bool peer_identified_ = false;

  bool pushes_ = true;
  std::optional<Job> job_;
  PushChooser chooser_;
};

}  // namespace weft::shm
