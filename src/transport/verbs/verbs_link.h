#pragma once

#include <rdma/fi_errno.h>

#include <optional>

#include "transport/link.h"
#include "transport/redial.h"
#include "transport/verbs/connection_manager.h"
#include "transport/verbs/queue_pair.h"

namespace weft::verbs {

struct LinkOptions {
  // How long an attempt to connect, or a wait for the peer's device, may go unanswered.
  std::chrono::milliseconds silence_limit;
  // The error when the device or the kernel gives up on the peer, which they do at limits of their own.
  int unanswered = FI_ETIMEDOUT;
  // How long the device should retry before it gives up.
  Clock::duration persistence{};
};

// Frames over an RDMA reliable connection. Its switchboard brings the events of the connection, and its hub
// polls for data and calls serve().
class VerbsLink final : public Link, private Hub::User, private Switchboard::Party {
 public:
  // The dialing end. `source` may be empty.
  VerbsLink(Poller& poller, std::shared_ptr<Hubs> hubs, const LinkOptions& options, const Address& source,
            const Address& peer, Clock::duration grace);
  // The accepting end, which has yet to accept_request().
  VerbsLink(Poller& poller, std::shared_ptr<Hubs> hubs, const LinkOptions& options);
  ~VerbsLink() override { disconnect(); }

  // Answers a connection request. If this throws, the dialer has been refused.
  void accept_request(ConnectionEvent request);

  bool send(Bytes header, Bytes payload, bool more) override;
  void finish() override;
  std::unique_ptr<Exposure> expose(MutableBytes buffer) override;
  std::unique_ptr<Exposure> expose_source(Bytes source) override;
  std::unique_ptr<DevicePull> pull(Window source, MutableBytes target,
                                   DevicePull::Listener& listener) override;
  Push push(Window window, size_t offset, Bytes data) override;
  void settle_pushes() noexcept override;

  void leave_poller() noexcept override;
  void join_poller(Poller& poller) noexcept override;

 private:
  // A buffer that the peer may reach: through a window, or else through a registration of its own.
  struct Opening final : Exposure, Listed<VerbsLink> {
    Opening(VerbsLink& link, Bytes buffer, uint32_t key);
    ~Opening() override;
    void on_filled() override;

    // Null once the connection has gone, and the window with it.
    VerbsLink* link;
    std::optional<MemoryWindows::Iterator> memory_window;
    // Its number among the errands of its kind.
    uint64_t binding = 0;
    Owned<ibv_mr> own_registration;
  };

  // It is listed until its listener has heard.
  struct Pull final : DevicePull, Listed<VerbsLink> {
    Pull(VerbsLink& link, uint64_t number, Listener& listener)
        : link(link), number(number), listener(listener) {}
    ~Pull() override;

    VerbsLink& link;
    uint64_t number;
    Listener& listener;
  };

  using Errand = SendQueue::Errand;

  // While kConfirming, a probe is out whose answer proves that the peer has everything.
  enum class State { kPausing, kConnecting, kOpen, kFinishing, kConfirming };

  // How often an idle link checks on its peer's host and its own device, and gives back the credits that it
  // was lent.
  static constexpr auto kTick = std::chrono::seconds(4);

  bool take_input() override;
  // The link itself is active only to report `failure_`.
  bool poll() override;
  void on_timer() override;
  void on_failure(const Failure& failure) noexcept override;
  void on_completion(const ibv_wc& completion) noexcept override { pair_->note(completion); }
  void serve() noexcept override;
  void on_event(const ConnectionEvent& event) noexcept override;

  void dial();
  void dial_later(Redial& pace);
  void open_queue_pair();
  void act_on(const ConnectionEvent& event);
  void on_rejection(const ConnectionEvent& event);
  void open();
  void check_greeting();
  void disconnect() noexcept;
  // For a failure met inside the user's own call, from which the user cannot be told.
  void fail_soon(const Failure& failure) noexcept;

  [[nodiscard]] bool usable() const { return state_ == State::kOpen && pair_ && !failure_; }
  bool work();
  bool deliver_input();
  void post();
  void post_or_fail_soon() noexcept;
  void ask_for_turn() noexcept;
  // Blocks, but only for the peer's device and never for its program, until `count` errands of that kind have
  // finished or none can.
  void wait_for(Errand kind, uint64_t count) noexcept;
  void wait_for_all(Errand kind) noexcept { wait_for(kind, pair_->sends().begun(kind)); }
  [[nodiscard]] Clock::duration longest_wait_for(Errand kind) const;
  // Whether its user resumes on another connection if this one ends.
  [[nodiscard]] bool may_break() const { return options_.persistence == Clock::duration{}; }
  std::unique_ptr<Exposure> open_to_peer(Bytes buffer, int access);
  void report_pulls() noexcept;
  void let_go_of_buffers() noexcept;
  void check_device();
  void keep_alive();
  void continue_finishing();
  [[noreturn]] void fail_connection() const;

  State state_ = State::kConnecting;
  bool user_blocked_ = false;
  bool had_event_ = false;
  // An accepted link needs progress until it has read its first frame, which tells who called. Until then its
  // timer is the greeting limit.
  bool awaits_greeting_ = false;
  uint64_t posted_at_last_tick_ = 0;
  std::optional<Failure> failure_;
  List<Opening, VerbsLink> openings_;
  // Oldest first.
  List<Pull, VerbsLink> pulls_;

  LinkOptions options_;
  std::shared_ptr<Hubs> hubs_;
  std::shared_ptr<Hub> hub_;
  std::shared_ptr<Switchboard> switchboard_;
  ConnectionId id_;
  std::optional<QueuePair> pair_;

  Address source_;
  Address peer_;
  // For a peer that is not there yet, and for one that is there but cannot answer.
  Redial redial_;
  Redial patience_;
};

}  // namespace weft::verbs
