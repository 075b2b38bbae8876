// How a connected verbs link moves data.
#include "transport/verbs/verbs_link.h"

#include <thread>

namespace weft::verbs {
namespace {

// The most that some devices can bind.
constexpr size_t kLargestMemoryWindow = size_t{1} << 31;
// A send that waits for its receive keeps its buffer pinned if it is exposed.
constexpr size_t kMostOpeningsForSources = 64;
// The usual reason to withdraw a buffer is that the peer has gone, and then its device acknowledges nothing.
// Ours takes seconds to give up on it, and soft-RoCE never does.
constexpr auto kLongestWaitForLeaver = std::chrono::seconds(1);
// A transfer may be slow for better reasons.
constexpr auto kLongestWaitForTransfer = std::chrono::seconds(4);

// Null if the device cannot have the memory, and the engine copies instead.
template <class Register>
auto or_copy(Bytes bytes, Register step) -> decltype(step()) {
  try {
    return step();
  } catch (const Failure& failure) {
    kLog.warn(FI_LOG_MR, "{}; copying {} bytes instead", failure.what(), bytes.size());
    return nullptr;
  }
}

Registration registration_for(const Device& device, Bytes bytes, bool writable) {
  return or_copy(bytes, [&] { return find_or_register(device, bytes, writable); });
}

// Null for read-only memory, among others.
Registration registration_for_window(const Device& device, Bytes bytes) try {
  return find_or_register(device, bytes, true);
} catch (const Failure&) {
  return nullptr;
}

}  // namespace

VerbsLink::Opening::Opening(VerbsLink& link, Bytes buffer, uint32_t key)
    : Exposure({reinterpret_cast<uintptr_t>(buffer.data()), key}), link(&link) {
  link.openings_.push_back(*this);
}

VerbsLink::Opening::~Opening() {
  if (link == nullptr || !memory_window) return;
  link->wait_for(Errand::kBinding, binding);
  link->pair_->windows().destroy(*memory_window);
}

void VerbsLink::Opening::on_filled() {
  if (link == nullptr || !memory_window || !link->usable()) return;
  try {
    link->pair_->sends().add_invalidation(**memory_window);
    link->pair_->windows().recycle(*std::exchange(memory_window, std::nullopt));
    link->post();
  } catch (const std::exception&) {
    link->fail_soon(Failure::current());
  }
}

// A read cannot be called back without losing the frames behind it.
VerbsLink::Pull::~Pull() {
  if (is_linked()) link.wait_for(Errand::kPull, number);
}

bool VerbsLink::send(Bytes header, Bytes payload, bool more) {
  try {
    if (!usable() || !pair_->sends().add_frame(header, payload)) [[unlikely]] {
      user_blocked_ = true;
      if (usable() && pair_->sends().stalled()) ask_for_turn();
      return false;
    }
  } catch (const std::exception&) {
    fail_soon(Failure::current());
    return false;
  }
  count_sent(header.size() + payload.size());
  // The frame has been taken even if this fails, since it may have left.
  more ? ask_for_turn() : post_or_fail_soon();
  return true;
}

std::unique_ptr<Exposure> VerbsLink::expose(MutableBytes buffer) {
  return usable() ? open_to_peer(buffer, IBV_ACCESS_REMOTE_WRITE) : nullptr;
}

// On iWARP, the target of a read must admit the peer's writes, which no cached registration does.
std::unique_ptr<Exposure> VerbsLink::expose_source(Bytes source) {
  if (!usable() || hub_->device().is_iwarp() || openings_.size() >= kMostOpeningsForSources) return nullptr;
  return open_to_peer(source, IBV_ACCESS_REMOTE_READ);
}

std::unique_ptr<Exposure> VerbsLink::open_to_peer(Bytes buffer, int access) {
  const Device& device = hub_->device();
  const bool writable = access == IBV_ACCESS_REMOTE_WRITE;
  if (device.has_windows() && buffer.size() <= kLargestMemoryWindow) {
    Registration registration = registration_for_window(device, buffer);
    if (const auto window = registration ? pair_->windows().take(device) : std::nullopt) {
      (*window)->registration = std::move(registration);
      auto opening = std::make_unique<Opening>(*this, buffer, (*window)->key);
      pair_->sends().add_binding(**window, buffer, access);
      opening->memory_window = window;
      opening->binding = pair_->sends().begun(Errand::kBinding);
      // It is posted together with the frame that names it.
      ask_for_turn();
      return opening;
    }
  }
  Owned<ibv_mr> region = or_copy(buffer, [&] {
    return register_memory(device, buffer, access | (writable ? IBV_ACCESS_LOCAL_WRITE : 0));
  });
  if (!region) return nullptr;
  auto opening = std::make_unique<Opening>(*this, buffer, region->rkey);
  opening->own_registration = std::move(region);
  return opening;
}

Link::Push VerbsLink::push(Window window, size_t offset, Bytes data) {
  if (!usable() || !pair_->sends().has_room_for_push()) {
    user_blocked_ = true;
    return Push::kNoRoom;
  }
  Registration source = registration_for(hub_->device(), data, false);
  if (!source) return Push::kImpossible;
  pair_->sends().add_push(std::move(source), data, {window.address + offset, window.key});
  // It is posted together with the frame that follows.
  ask_for_turn();
  return Push::kTaken;
}

std::unique_ptr<DevicePull> VerbsLink::pull(Window source, MutableBytes target,
                                            DevicePull::Listener& listener) {
  Registration registration = usable() ? registration_for(hub_->device(), target, true) : nullptr;
  if (!registration) return nullptr;
  SendQueue& sends = pair_->sends();
  auto pull = std::make_unique<Pull>(*this, sends.begun(Errand::kPull) + 1, listener);
  sends.add_pull(std::move(registration), target, source);
  pulls_.push_back(*pull);
  post_or_fail_soon();
  return pull;
}

void VerbsLink::report_pulls() noexcept {
  while (!pulls_.empty() && pulls_.front().number <= pair_->sends().finished(Errand::kPull)) {
    Pull& pull = pulls_.front();
    pulls_.pop_front();
    pull.listener.on_pulled(true);
  }
}

// The queue pair has been closed.
void VerbsLink::let_go_of_buffers() noexcept {
  openings_.clear_and_dispose([](Opening* opening) { opening->link = nullptr; });
  pulls_.clear_and_dispose([](Pull* pull) { pull->listener.on_pulled(false); });
}

// A write cannot be called back without losing the frames behind it. It needs only the peer's device.
void VerbsLink::settle_pushes() noexcept {
  if (pair_) wait_for_all(Errand::kPush);
}

// A session sends again what a break has lost, so it need not wait long for its last frames or a transfer.
Clock::duration VerbsLink::longest_wait_for(Errand kind) const {
  if (kind != Errand::kBinding && !may_break()) return Clock::duration::max();
  return kind == Errand::kBinding || kind == Errand::kProbe ? kLongestWaitForLeaver : kLongestWaitForTransfer;
}

void VerbsLink::wait_for(Errand kind, uint64_t count) noexcept {
  try {
    for (const auto start = Clock::now(); pair_->sends().finished(kind) < count;) {
      if (pair_->status() != IBV_WC_SUCCESS) return;
      if (failure_) return pair_->stop();
      const Clock::duration waited = Clock::now() - start;
      if (waited > options_.silence_limit) fail(FI_ETIMEDOUT, "its host has stopped answering RDMA requests");
      if (waited > longest_wait_for(kind)) {
        // A probe holds no buffer.
        if (kind == Errand::kProbe) return;
        // A session hears of this as of a hang-up, which is not held against the device.
        fail(may_break() ? FI_ECONNRESET : FI_ECONNABORTED,
             "the RDMA connection was ended to withdraw a buffer from it");
      }
      check_device();
      post();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      hub_->collect();
    }
  } catch (const std::exception&) {
    pair_->stop();
    fail_soon(Failure::current());
  }
}

void VerbsLink::post() {
  // After an error, an errand may name a window that is gone.
  if (pair_->status() == IBV_WC_SUCCESS && !failure_) pair_->post();
  set_needs_progress(pair_->sends().has_waiting() || awaits_greeting_ || state_ != State::kOpen ||
                     !pulls_.empty() || failure_);
  if (pair_->sends().stalled()) ask_for_turn();
}

void VerbsLink::post_or_fail_soon() noexcept try { post(); } catch (const std::exception&) {
  fail_soon(Failure::current());
}

void VerbsLink::ask_for_turn() noexcept {
  hub_->serve_soon(*this);
  set_needs_progress(true);
}

bool VerbsLink::deliver_input() {
  if (!pair_->has_input()) return false;
  open();
  pair_->read([this](Bytes header, Bytes payload) { deliver(header, payload); });
  if (awaits_greeting_ && bytes_received() != 0) [[unlikely]] {
    awaits_greeting_ = false;
    set_timer(kTick);
  }
  end_batch();
  return true;
}

bool VerbsLink::take_input() {
  if (!pair_) return false;
  hub_->collect();
  return work();
}

void VerbsLink::serve() noexcept {
  try {
    work();
  } catch (const std::exception&) {
    on_failure(Failure::current());
  }
}

bool VerbsLink::work() {
  if (hub_->failure()) throw Failure(*hub_->failure());
  // A dialer's first packets can overtake the event that brings its credits.
  if (state_ == State::kConnecting && !peer_.empty()) return false;
  const bool heard = deliver_input();
  if (state_ == State::kConnecting) return false;
  if (failure_) return heard;
  report_pulls();
  if (pair_->status() != IBV_WC_SUCCESS) fail_connection();
  pair_->replenish();
  post();
  if (state_ != State::kOpen) {
    continue_finishing();
  } else if (std::exchange(user_blocked_, false)) {
    user().on_room();
  }
  return heard;
}

void VerbsLink::check_device() {
  hub_->check_health();
  if (hub_->failure()) throw Failure(*hub_->failure());
  // With a shared receive queue, a queue pair that the peer has broken may have no completion to show it.
  if (const auto event = hub_->device().fault_of({pair_->get()}))
    fail(FI_ECONNABORTED, "the RDMA connection broke: {}", library().ibv_event_type_str_(*event));
}

// A dead process is announced by its kernel, but a dead host shows only when something is sent to it.
void VerbsLink::keep_alive() {
  set_timer(kTick);
  take_input();
  if (failure_) return;
  check_device();
  drop_stale_registrations();
  SendQueue& sends = pair_->sends();
  if (sends.posted() == posted_at_last_tick_ && sends.unfinished(Errand::kProbe) == 0) {
    pair_->credits().repay_loan();
    sends.add_probe();
  }
  post();
  posted_at_last_tick_ = sends.posted();
}

void VerbsLink::finish() {
  if (ended() || state_ > State::kOpen) return;
  if (!usable()) return fail_soon({FI_ESHUTDOWN, "the link was closed on this side"});
  state_ = State::kFinishing;
  // Withdrawing a buffer under the peer's transfer breaks the connection, so what was sent must reach the
  // peer first.
  if (!openings_.empty()) {
    post();
    pair_->sends().add_probe();
    wait_for_all(Errand::kProbe);
  }
  ask_for_turn();
}

void VerbsLink::continue_finishing() {
  SendQueue& sends = pair_->sends();
  if (state_ == State::kConfirming) {
    if (sends.unfinished(Errand::kProbe) == 0) fail(FI_ESHUTDOWN, "the link was closed on this side");
  } else if (!sends.has_waiting()) {
    state_ = State::kConfirming;
    sends.add_probe();
    post();
  }
}

void VerbsLink::fail_connection() const {
  switch (const ibv_wc_status status = pair_->status()) {
    case IBV_WC_SUCCESS:
    case IBV_WC_WR_FLUSH_ERR: fail(FI_ECONNRESET, "its process ended or closed the link");
    case IBV_WC_RETRY_EXC_ERR: fail(options_.unanswered, "its RDMA device has stopped answering");
    case IBV_WC_REM_ACCESS_ERR: fail(FI_ECONNRESET, "it withdrew a buffer during an RDMA transfer");
    // These come from the peer or the path, and a new connection may do better.
    case IBV_WC_BAD_RESP_ERR:
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_REM_OP_ERR:
    case IBV_WC_RNR_RETRY_EXC_ERR:
      fail(FI_ECONNABORTED, "the RDMA connection broke: {}", library().ibv_wc_status_str_(status));
    default: fail(FI_EIO, "the RDMA connection failed: {}", library().ibv_wc_status_str_(status));
  }
}

}  // namespace weft::verbs
