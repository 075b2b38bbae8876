#include "engine/transfer/by_handle.h"

#include "base/config/settings.h"

namespace weft {
namespace {

static_assert(kMostHandles * sizeof(MemoryHandle) <= kGuaranteedPayload);

// Throws the reason if it cannot.
SharedBuffer share_over(const Link& link, const Buffer& source, bool unsolicited) {
  if (!link.traits().same_user)
    fail(FI_EOPNOTSUPP, "the peer is reached over {}, and handles need shm", link.traits().name);
  if (unsolicited) fail(FI_EOPNOTSUPP, "its data is sent without waiting for the receiver");
  if (!source.contiguous()) fail(FI_EOPNOTSUPP, "the sender's buffer has several pieces");
  return source.descriptor().kind().share(source.data(), source.size());
}

bool name_the_same(const MemoryHandle& a, const MemoryHandle& b) {
  return a.form == b.form && a.exporter == b.exporter && a.allocation == b.allocation && a.base == b.base &&
         a.size == b.size;
}

}  // namespace

bool HandleOffers::send_first_frame(Link& link, Bytes header, uint32_t id, const Buffer& source,
                                    bool unsolicited) {
  if (source.size() <= kLargestCopied) return link.send(header, {}, unsolicited);
  SharedBuffer shared;
  std::optional<Failure> obstacle;
  try {
    shared = share_over(link, source, unsolicited);
  } catch (const Failure& failure) {
    obstacle = failure;
  }
  // Before the frame leaves, since this allocates.
  if (!shared.handles.empty()) offers_[id] = {std::move(shared.keepers)};
  if (!link.send(header, std::as_bytes(std::span(shared.handles)), unsolicited)) {
    offers_.erase(id);
    return false;
  }
  if (!shared.handles.empty() && observer_ != nullptr) observer_->on_offered();
  if (obstacle) {
    link.traits().same_user ? device_traffic::note_obstacle(obstacle->what())
                            : device_traffic::note_staging(obstacle->what());
  }
  return true;
}

// It needs progress, so that the peer gets its memory back while our program makes no call.
class Mappings::Expiry final : public Task {
 public:
  explicit Expiry(Mappings& mappings) : Task(mappings.link_.poller()), mappings_(mappings) {
    set_timer(settings().cuda_unmap_after);
    set_needs_progress(true);
  }

 private:
  // Clearing destroys this object.
  void on_timer() override {
    const auto delay = mappings_.drop_expired();
    delay ? set_timer(*delay) : mappings_.clear();
  }
  void on_failure(const Failure& /*failure*/) noexcept override { mappings_.clear(); }

  Mappings& mappings_;
};

std::optional<Clock::duration> Mappings::drop_expired() noexcept {
  const Clock::time_point now = Clock::now();
  std::erase_if(entries_, [now](const Entry& entry) { return entry.expires <= now; });
  if (entries_.empty()) return std::nullopt;
  Clock::time_point next = Clock::time_point::max();
  for (const Entry& entry : entries_) next = std::min(next, entry.expires);
  return next - now;
}

bool Mappings::has_room_for(uint64_t size) const {
  uint64_t bytes = std::min(size, kMostBytes);
  for (const Entry& entry : entries_) bytes += entry.mapping ? std::min(entry.handle.size, kMostBytes) : 0;
  return entries_.size() < kMost && bytes <= kMostBytes;
}

std::shared_ptr<const Mapping> Mappings::find(const MemoryHandle& handle, MemoryDescriptor destination) {
  if (!expiry_) expiry_ = std::make_unique<Expiry>(*this);
  const auto known = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return name_the_same(entry.handle, handle) && entry.destination == destination;
  });
  const bool is_new = known == entries_.end();
  if (is_new) {
    add(handle, destination);
  } else {
    std::rotate(known, known + 1, entries_.end());
  }
  Entry& entry = entries_.back();
  // An obstacle may pass, so meeting it again does not prolong it.
  if (is_new || entry.mapping) entry.expires = Clock::now() + settings().cuda_unmap_after;
  if (entry.obstacle) throw Failure(*entry.obstacle);
  return entry.mapping;
}

void Mappings::add(const MemoryHandle& handle, MemoryDescriptor destination) {
  // Whatever lay at the same addresses has been freed, and the driver will not map both.
  std::erase_if(entries_, [&](const Entry& entry) {
    const MemoryHandle& old = entry.handle;
    return !name_the_same(old, handle) && old.base < handle.base + handle.size &&
           handle.base < old.base + old.size;
  });
  while (!has_room_for(handle.size)) entries_.erase(entries_.begin());
  Entry entry{handle, destination};
  try {
    entry.mapping = destination.kind().map(handle);
  } catch (const Failure& failure) {
    entry.obstacle = failure;
  }
  entries_.push_back(std::move(entry));
}

HandleCopy::HandleCopy(Bytes handles)
    : handles_(std::min(handles.size() / sizeof(MemoryHandle), kMostHandles)) {
  for (size_t i = 0; i < handles_.size(); ++i)
    handles_[i] = load<MemoryHandle>(&handles[i * sizeof(MemoryHandle)]);
}

void HandleCopy::start(Mappings& mappings, const Run& destination) {
  MutableBytes rest = destination.bytes;
  for (const MemoryHandle& handle : std::exchange(handles_, {})) {
    if (rest.empty() || handle.offset >= handle.size) break;
    const size_t size = std::min<size_t>(rest.size(), handle.size - handle.offset);
    Part& part = parts_.emplace_back();
    part.mapping = mappings.find(handle, destination.descriptor);
    part.copy = part.mapping->start_copy(rest.data(), handle.offset, size);
    rest = rest.subspan(size);
  }
  if (!rest.empty()) fail(FI_EPROTO, "the sender's handles name less than it sends");
}

HandleCopy::State HandleCopy::advance_to(Mappings& mappings, const Run& destination, size_t size) noexcept {
  if (stopped_ || size == 0) return State::kImpossible;
  if (destination.descriptor.is_host() || destination.bytes.size() != size) {
    device_traffic::note_staging("the receiver's buffer is not one piece of device memory");
    return State::kImpossible;
  }
  try {
    if (!handles_.empty()) start(mappings, destination);
    for (; !parts_.empty(); parts_.pop_back()) {
      if (!parts_.back().copy->has_ended()) return State::kUnderWay;
    }
    device_traffic::count(device_traffic::Path::kReceivedByHandle, size);
    return State::kCopied;
  } catch (const std::exception&) {
    device_traffic::note_obstacle(Failure::current().what());
    stop();
    return State::kImpossible;
  }
}

}  // namespace weft
