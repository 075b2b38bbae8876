// How a connected verbs link moves data.
#include "transport/verbs/verbs_link.h"

#include <thread>

namespace weft::verbs {
namespace {

class Registration final : public Exposure {
 public:
  Registration(std::shared_ptr<const Device> device, Owned<ibv_mr> region, std::shared_ptr<void> token)
      : Exposure({reinterpret_cast<uintptr_t>(region->addr), region->rkey}),
        device_(std::move(device)),
        region_(std::move(region)),
        token_(std::move(token)) {}

 private:
  std::shared_ptr<const Device> device_;
  Owned<ibv_mr> region_;
  std::shared_ptr<void> token_;
};

// Null if the device cannot have the memory, and the engine copies instead.
Owned<ibv_mr> try_register(const Device& device, Bytes bytes, int access) {
  try {
    return device.register_memory(bytes, access);
  } catch (const Failure& failure) {
    kLog.warn(FI_LOG_MR, "{}; copying {} bytes instead", failure.what(), bytes.size());
    return {};
  }
}

}  // namespace

bool VerbsLink::send(Bytes header, Bytes payload, bool more) {
  try {
    if (!usable() || !pair_->sends().add_frame(header, payload)) [[unlikely]] {
      user_blocked_ = true;
      if (usable() && pair_->sends().stalled()) ask_for_turn();
      return false;
    }
    count_sent(header.size() + payload.size());
    if (more) {
      ask_for_turn();
    } else {
      post();
    }
    return true;
  } catch (const std::exception&) {
    fail_soon(Failure::current());
    return false;
  }
}

std::unique_ptr<Exposure> VerbsLink::expose(MutableBytes buffer) {
  if (!usable()) return nullptr;
  auto region = try_register(*hub_->device(), buffer, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  if (!region) return nullptr;
  std::shared_ptr<void> token = exposures_.lock();
  if (!token) exposures_ = token = std::make_shared<bool>();
  return std::make_unique<Registration>(hub_->device(), std::move(region), std::move(token));
}

Link::Push VerbsLink::push(Window window, size_t offset, Bytes data) {
  if (!usable() || !pair_->sends().has_room_for_write()) {
    user_blocked_ = true;
    return Push::kNoRoom;
  }
  auto source = try_register(*hub_->device(), data, 0);
  if (!source) return Push::kImpossible;
  pair_->sends().add_write(std::move(source), {window.address + offset, window.key});
  // It is posted together with the frame that follows.
  ask_for_turn();
  return Push::kTaken;
}

// A write cannot be called back without losing the frames behind it. It needs only the peer's device.
void VerbsLink::settle_pushes() noexcept {
  if (pair_) wait_while(&SendQueue::pushing);
}

void VerbsLink::wait_while(bool (SendQueue::*busy)() const) noexcept {
  try {
    for (const auto deadline = Clock::now() + terms_.silence_limit; (pair_->sends().*busy)();) {
      if (pair_->status() != IBV_WC_SUCCESS) return;
      if (Clock::now() > deadline) fail(FI_ETIMEDOUT, "its host has stopped answering RDMA writes");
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
  pair_->post();
  set_needs_progress(pair_->sends().has_waiting() || awaits_greeting_ || state_ != State::kOpen);
  if (pair_->sends().stalled()) ask_for_turn();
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
  // A dialer's first packets can overtake the event that brings its credits.
  if (state_ == State::kConnecting && !peer_.empty()) return false;
  const bool heard = deliver_input();
  if (state_ == State::kConnecting) return false;
  if (failure_) return heard;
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

// A dead process is announced by its kernel, but a dead host shows only when something is sent to it.
void VerbsLink::keep_alive() {
  set_timer(kTick);
  SendQueue& sends = pair_->sends();
  if (sends.posted() == posted_at_last_tick_ && !sends.probing()) {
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
  // Withdrawing a buffer under the peer's write breaks the connection, so what was sent must reach the peer
  // first.
  if (!exposures_.expired()) {
    post();
    pair_->sends().add_probe();
    wait_while(&SendQueue::probing);
  }
  ask_for_turn();
}

void VerbsLink::continue_finishing() {
  SendQueue& sends = pair_->sends();
  if (state_ == State::kConfirming) {
    if (!sends.probing()) fail(FI_ESHUTDOWN, "the link was closed on this side");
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
    case IBV_WC_RETRY_EXC_ERR: fail(terms_.unanswered, "its RDMA device has stopped answering");
    case IBV_WC_REM_ACCESS_ERR: fail(FI_ECONNRESET, "it withdrew a buffer during an RDMA write");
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
