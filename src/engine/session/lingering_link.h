#pragma once

#include <atomic>

#include "engine/transfer/responder.h"
#include "engine/tx/tx_queue.h"

namespace weft {

// A link that has outlived its session, to deliver what that had accepted. It sends from copies, heeds the
// peer's credit, throttle and CTS, drops all else that arrives, and destroys itself when the peer has
// everything or has gone. It needs progress all that time, so the progress thread sees it through.
class LingeringLink final : public Task, private LinkUser, private Responder::Owner {
 public:
  // The peer's program may make no call before ours has exited, so its progress thread is woken to give
  // credit and to read.
  struct PeersThread {
    Waker wake = nullptr;
    Address address;
    WakeId id = kNoWakeId;
  };

  // Takes `link`, with what `responder` and `queue` have yet to send. Their operations end with `cause`, or
  // silently with none. If it throws, the link has been cut, or has not been taken.
  static void leave_behind(std::unique_ptr<Link>& link, Responder& responder, TxQueue& queue,
                           bool say_goodbye, const Failure* cause, const PeersThread& peers_thread);
  // For a link that has only this frame to carry.
  static void leave_behind(std::unique_ptr<Link> link, Bytes header, Bytes payload);

  // How many the process has. It should not end before they do.
  static size_t outstanding() { return outstanding_; }

  ~LingeringLink() override;

 private:
  enum class State : uint8_t { kSending, kFinished, kEnded };

  LingeringLink(std::unique_ptr<Link>& link, bool say_goodbye);
  // It belongs to its poller from here on.
  static void start(std::unique_ptr<LingeringLink> lingering) noexcept;

  bool poll() override;
  void on_timer() override;
  void on_failure(const Failure& failure) noexcept override { on_end(failure); }

  void on_frame(Bytes header, Bytes payload) override;
  void on_batch_end() override { pump(); }
  void on_room() override { pump(); }
  void on_end(const Failure& cause) noexcept override;

  void pump() override;
  void pump_soon() noexcept override { activate(); }
  void send_more();
  void arrange_wake_up();

  static inline std::atomic<size_t> outstanding_ = 0;

  std::unique_ptr<Link> link_;
  Responder responder_;
  TxContext tx_{kCoreLog, SIZE_MAX};
  TxQueue queue_;
  PeersThread peers_thread_;
  // Link::traffic(), and for how long it had stayed the same when the peer was last woken.
  uint64_t traffic_ = 0;
  Clock::duration silence_{};
  bool owes_goodbye_;
  bool said_closing_ = false;
  State state_ = State::kSending;
};

}  // namespace weft
