#include "transport/shm/cross_memory.h"

#include <bit>
#include <thread>

#include "base/log/log.h"

namespace weft::shm {
namespace {

constexpr size_t kPage = 4096;
constexpr auto kSuspiciousWait = std::chrono::seconds(1);

}  // namespace

CrossMemory::CrossMemory(ProcessId peer, CmaControl& ours, CmaControl& theirs)
    : ours_(ours), theirs_(theirs), peer_(peer), exposes_(peer_.is_observable()) {
  ours_.identity.claim();
}

CrossMemory::~CrossMemory() {
  if (!exposed_.empty()) bar_writer();
}

std::unique_ptr<Exposure> CrossMemory::expose(MutableBytes buffer) {
  if (!exposes_) return nullptr;
  std::unique_ptr<ExposedBuffer> exposure(new (std::nothrow) ExposedBuffer(*this, buffer));
  if (exposure) exposed_.push_back(*exposure);
  return exposure;
}

bool CrossMemory::read_half() {
  const std::atomic_ref offer(theirs_.offer);
  if (CmaControl::Offer open = CmaControl::kOpen; !offer.compare_exchange_strong(open, CmaControl::kTaken))
    return false;
  const auto half = load<CmaControl::Half>(bytes_of(theirs_.half).data());
  const auto target = std::find_if(exposed_.begin(), exposed_.end(), [&](const ExposedBuffer& entry) {
    return entry.window().key == half.key;
  });
  // Checking once is enough. If the pid passes to another process, the peer is dead and will never declare
  // these bytes placed.
  peer_identified_ = peer_identified_ || peer_.is(theirs_.identity);
  const bool done = peer_identified_ && target != exposed_.end() && half.offset <= target->buffer.size() &&
                    half.size <= target->buffer.size() - half.offset &&
                    peer_.read(target->buffer.subspan(half.offset, half.size), half.source);
  offer.store(done ? CmaControl::kDone : CmaControl::kFailed, std::memory_order_release);
  return true;
}

// Bars the peer for good, and from every buffer. This is rare, and the ring carries whatever is left.
void CrossMemory::bar_writer() noexcept {
  if (!std::exchange(exposes_, false)) return;
  std::atomic_ref(theirs_.barred).store(1);
  const ThreadId writer = std::atomic_ref(theirs_.writer).load();
  if (writer == 0) return;
  // In this order, or the data could run on into the second.
  std::atomic_ref(theirs_.targets[1].iov_len).store(0);
  std::atomic_ref(theirs_.targets[0].iov_len).store(0);
  auto suspicious = Clock::now() + kSuspiciousWait;
  while (std::atomic_ref(theirs_.writer).load() == writer && peer_.may_be_running(writer)) {
    if (Clock::now() >= suspicious) {
      kCoreLog.warn(FI_LOG_EP_DATA,
                    "waiting for thread {} of process {}, which is writing to a buffer of ours", writer,
                    peer_.pid());
      suspicious = Clock::time_point::max();
    }
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

// Returns whether the job goes by direct access, and has been offered.
bool CrossMemory::begin(const Job& job) {
  job_.reset();
  if (!pushes_ || !chooser_.picks_direct(job.size)) return false;
  job_ = job;
  const Job half = half_of_job(false);
  ours_.half = {half.key, half.offset, half.size, reinterpret_cast<uintptr_t>(half.source)};
  std::atomic_ref(ours_.offer).store(CmaControl::kOpen, std::memory_order_release);
  return true;
}

// Each process takes the same half in either direction, so bytes that go back find it in its cache.
CrossMemory::Job CrossMemory::half_of_job(bool ours) const {
  const auto [key, offset, source, size] = *job_;
  const size_t middle = round_up(size / 2, kPage);
  const bool front = ours == (ours_.identity.pid < peer_.pid());
  return front ? Job{key, offset, source, middle} : Job{key, offset + middle, source + middle, size - middle};
}

bool CrossMemory::write_halves(Window window) {
  // Before every job, because writing to the wrong process would be fatal to it. The peer copies meanwhile.
  const bool written = peer_.is(theirs_.identity) && write(window, half_of_job(true));
  CmaControl::Offer open = CmaControl::kOpen;
  const bool declined = std::atomic_ref(ours_.offer).compare_exchange_strong(open, CmaControl::kNone);
  return written && (!declined || write(window, half_of_job(false)));
}

bool CrossMemory::write(Window window, const Job& half) {
  const auto aim = [](iovec& target, uint64_t address, size_t size) {
    target.iov_base = std::bit_cast<void*>(address);
    std::atomic_ref(target.iov_len).store(size, std::memory_order_relaxed);
  };
  const uint64_t their_shift =
      theirs_.identity.address - reinterpret_cast<uintptr_t>(&theirs_.identity.token);
  aim(ours_.targets[0], window.address + half.offset, half.size);
  aim(ours_.targets[1], reinterpret_cast<uintptr_t>(&ours_.writer) + their_shift, sizeof ours_.writer);
  std::atomic_ref(ours_.writer).store(thread_id());
  const bool written =
      std::atomic_ref(ours_.barred).load() == 0 && peer_.write(ours_.targets, Bytes(half.source, half.size));
  std::atomic_ref(ours_.writer).store(0, std::memory_order_release);
  return written;
}

Link::Push CrossMemory::conclude() {
  if (offer_of(ours_) == CmaControl::kFailed) return give_up();
  job_.reset();
  chooser_.on_sent_directly();
  return Link::Push::kTaken;
}

// If the peer is still reading its half, it is done before it reads the same bytes from the ring.
Link::Push CrossMemory::give_up() {
  kCoreLog.info(FI_LOG_EP_DATA, "cross-memory attach to process {} {}; shared memory serves from now on",
                peer_.pid(),
                std::atomic_ref(ours_.barred).load() != 0 ? "met a withdrawn buffer" : "was refused");
  pushes_ = false;
  job_.reset();
  return Link::Push::kImpossible;
}

}  // namespace weft::shm
