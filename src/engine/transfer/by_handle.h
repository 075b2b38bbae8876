// Long messages and writes from device to device, between two processes of one host.
//
//   1. The RTS, or the write's first frame, carries a MemoryHandle for each allocation that the source lies
//   in.
//   2. The receiver maps the sender's allocations and copies from them. Its CTS then has kCopied. If anything
//      stands in the way it sends an ordinary CTS, and the data is staged.
//   3. The sender's last chunk says that all bytes were placed. That also vouches that the source was not
//      given back to its program meanwhile, so only then does the receive complete.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "engine/memory/buffer.h"
#include "engine/memory/device_traffic.h"
#include "transport/thresholds.h"

namespace weft {

// Nothing in a read's protocol could vouch for the source afterwards.
inline constexpr std::string_view kReadsAreStaged = "it is a read, and only messages and writes go by handle";

// The sender's side of its transfers to one peer.
class HandleOffers {
 public:
  class Observer {
   public:
    // From now on, recall() must be called whenever the program may be about to free device memory.
    virtual void on_offered() noexcept = 0;

   protected:
    ~Observer() = default;
  };

  void report_to(Observer& observer) { observer_ = &observer; }

  // Sends the first frame of transfer `id`, whose source is not all host memory. False if the link has no
  // room.
  bool send_first_frame(Link& link, Bytes header, uint32_t id, const Buffer& source, bool unsolicited);
  // Until then the peer may open the handles, even those of a transfer that has been withdrawn. It may have
  // done so even if it then asks for the data.
  void on_cts(uint32_t id) noexcept {
    if (!offers_.empty()) [[unlikely]]
      mapped_ |= offers_.erase(id) != 0;
  }

  // Returns whether the peer must be asked to unmap now.
  bool recall() noexcept {
    for (auto& [id, offer] : offers_) offer.recalled = true;
    return std::exchange(mapped_, false);
  }
  // Whether it must be asked at this transfer's CTS, since it may have mapped the source after a recall.
  [[nodiscard]] bool was_recalled(uint32_t id) const noexcept {
    if (offers_.empty()) [[likely]]
      return false;
    const auto offer = offers_.find(id);
    return offer != offers_.end() && offer->second.recalled;
  }

 private:
  struct Offer {
    std::vector<std::shared_ptr<const void>> keepers;
    bool recalled = false;
  };

  // The transfers that carried handles and await their CTS.
  std::map<uint32_t, Offer> offers_;
  Observer* observer_ = nullptr;
  bool mapped_ = false;
};

// The allocations of one peer that we have mapped. Mapping takes far longer than a copy, but it keeps the
// peer's memory from being freed, and nothing tells the peer's Weft of a free. So they are bounded in number,
// size and time.
class Mappings {
 public:
  explicit Mappings(Link& link) : link_(link) {}

  // Throws the reason if it cannot, and remembers that too for a while.
  std::shared_ptr<const Mapping> find(const MemoryHandle& handle, MemoryDescriptor destination);
  // Each goes once no copy uses it.
  void clear() noexcept {
    entries_.clear();
    expiry_.reset();
  }

 private:
  class Expiry;
  struct Entry {
    MemoryHandle handle;
    MemoryDescriptor destination;
    // Either of these.
    std::shared_ptr<const Mapping> mapping;
    std::optional<Failure> obstacle;
    Clock::time_point expires;
  };

  static constexpr size_t kMost = kMostHandles;
  // A larger allocation is kept alone.
  static constexpr uint64_t kMostBytes = uint64_t{4} << 30;

  void add(const MemoryHandle& handle, MemoryDescriptor destination);
  [[nodiscard]] bool has_room_for(uint64_t size) const;
  // Returns for how long the next entry lasts, if one is left.
  std::optional<Clock::duration> drop_expired() noexcept;

  Link& link_;
  // The one that was used last comes last.
  std::vector<Entry> entries_;
  // An Expiry, while there are entries.
  std::unique_ptr<Task> expiry_;
};

// The receiver's side of one transfer.
class HandleCopy {
 public:
  enum class State : uint8_t { kUnderWay, kCopied, kImpossible };

  // Null unless the payload of a transfer's first frame is handles that we may use.
  static std::unique_ptr<HandleCopy> offered_in(Bytes payload, const Link& link) {
    if (payload.empty() || payload.size() % sizeof(MemoryHandle) != 0 || !link.traits().same_user) [[likely]]
      return nullptr;
    return std::make_unique<HandleCopy>(payload);
  }
  explicit HandleCopy(Bytes handles);

  // Starts the copy of `size` bytes, or looks whether it has ended. It never waits for it.
  template <class Memory>
  State advance(Mappings& mappings, const Memory& destination, size_t size) noexcept {
    return advance_to(mappings, destination.run_at(0, size), size);
  }
  // Afterwards the device no longer writes to the destination, and the copy counts as impossible.
  void stop() noexcept {
    parts_.clear();
    stopped_ = true;
  }

 private:
  struct Part {
    std::shared_ptr<const Mapping> mapping;
    // After its mapping, so that it ends first.
    std::unique_ptr<Copy> copy;
  };

  void start(Mappings& mappings, const Run& destination);
  State advance_to(Mappings& mappings, const Run& destination, size_t size) noexcept;

  // Emptied when the copies start.
  std::vector<MemoryHandle> handles_;
  // The copies that may be under way.
  std::vector<Part> parts_;
  bool stopped_ = false;
};

}  // namespace weft
