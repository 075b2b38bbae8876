#include "runtime/lane_switch.h"

#include <algorithm>
#include <list>

#include "base/log/log.h"
#include "engine/wire/codec.h"

namespace weft {
namespace {

constexpr auto kBetweenLockTries = std::chrono::microseconds(100);

}  // namespace

// Keeps the frames of an accepted link until the first has said whose it is.
class LaneSwitch::UnsortedLink final : private LinkUser {
 public:
  UnsortedLink(std::unique_ptr<Link> link, std::function<void()> on_news)
      : link_(std::move(link)), on_news_(std::move(on_news)) {
    link_->attach(*this);
  }

  // Empty while that is unknown. A link that ends without a word is lane 0's to complain of.
  std::optional<Lane> lane() {
    if (frames_.empty()) link_->receive();
    if (!frames_.empty()) return wire::decode<wire::BaseHeader>(frames_.front().header()).lane;
    return link_->ended() ? std::optional<Lane>(0) : std::nullopt;
  }
  // The link has no user then, and belongs to no poller.
  std::unique_ptr<Link> release() noexcept {
    link_->forget_user();
    link_->put_back(std::move(frames_));
    link_->leave_poller();
    return std::move(link_);
  }

 private:
  void on_frame(Bytes header, Bytes payload) override {
    frames_.emplace_back(header, payload);
    on_news_();
  }
  void on_room() override {}
  void on_end(const Failure& /*cause*/) noexcept override { on_news_(); }

  std::unique_ptr<Link> link_;
  std::function<void()> on_news_;
  std::vector<OwnedFrame> frames_;
};

class LaneSwitch::LanePort final : public Port, private Task, private Acceptor {
 public:
  LanePort(LaneSwitch& owner, Lane lane, Poller& poller, LossHandler on_loss)
      : Task(poller), owner_(owner), lane_(lane), on_loss_(std::move(on_loss)) {}

  [[nodiscard]] Address address() const override { return owner_.port_.address(); }
  [[nodiscard]] Poller& own_poller() const override { return poller(); }
  void listen() override {}

  void accept_with(Acceptor& acceptor) override {
    if (lane_ == 0) owner_.port_.accept_with(*this);
    acceptor_ = &acceptor;
  }

  void accept_waiting() noexcept override {
    if (lane_ != 0) return;
    owner_.port_.accept_waiting();
    try {
      forward();
    } catch (const std::exception&) {
      on_failure(Failure::current());
    }
  }

  std::unique_ptr<Link> dial(Poller& poller, const Address& peer, Clock::duration grace) const override {
    // This lane's lock is held, since the poller is its own.
    const_cast<LanePort*>(this)->note_link();
    return owner_.port_.dial(poller, peer, grace);
  }

  // The lanes of other workers have the progress thread's attention anyway.
  [[nodiscard]] WakeId wake_id(const Link& link) const override { return owner_.port_.wake_id(link); }
  void wake(const Address& peer, WakeId id) const noexcept override { owner_.port_.wake(peer, id); }
  [[nodiscard]] Waker lasting_waker() const override { return owner_.port_.lasting_waker(); }

  void send_loss(Lane to, const Address& peer) {
    parcels_.push_back({to, nullptr, peer});
    forward_soon();
  }

 private:
  // A link, or else the news that a peer is lost.
  struct Parcel {
    Lane to;
    std::unique_ptr<Link> link;
    Address lost;
  };

  void on_link(std::unique_ptr<Link> link) override {
    unsorted_.emplace_back(std::move(link), [this] { activate(); });
    forward_soon();
  }

  void on_lack_of_descriptors() noexcept override {
    if (acceptor_ != nullptr) acceptor_->on_lack_of_descriptors();
  }

  void forward_soon() noexcept {
    activate();
    set_needs_progress(true);
  }
  bool poll() override { return forward(), true; }
  void on_timer() override { forward(); }
  void on_failure(const Failure& failure) noexcept override {
    kCoreLog.warn(FI_LOG_EP_CTRL, "cannot hand a connection to its context: {}", failure.what());
  }

  void forward() {
    // Delivering a link can bring the receiver to ask for more.
    if (std::exchange(forwarding_, true)) return;
    const std::unique_ptr<bool, decltype([](bool* flag) { *flag = false; })> done(&forwarding_);
    sort_links();
    deactivate();
    parcels_.remove_if([this](Parcel& parcel) { return try_deliver(parcel); });
    if (!parcels_.empty()) set_timer(kBetweenLockTries);
    update_need();
  }

  void sort_links() {
    unsorted_.remove_if([this](UnsortedLink& link) {
      const std::optional<Lane> lane = link.lane();
      if (lane) parcels_.emplace_back(Parcel{*lane}).link = link.release();
      return lane.has_value();
    });
  }

  bool try_deliver(Parcel& parcel) {
    const bool undeliverable = parcel.to >= owner_.slots_.size() || owner_.slots_[parcel.to].closed;
    if (undeliverable && !parcel.link) return true;
    Slot& slot = owner_.slots_[undeliverable ? 0 : parcel.to];
    const auto deliver = [&] { return slot.port && slot.port->receive(parcel); };
    if (slot.member.current_worker() == &poller()) return deliver();
    const TryWorkerLock lock(slot.member);
    return lock && deliver();
  }

  // With this lane's lock, from any lane's task. False if it is not open yet.
  bool receive(Parcel& parcel) noexcept {
    if (acceptor_ == nullptr) return false;
    try {
      if (!parcel.link) return on_loss_(parcel.lost), true;
      note_link();
      parcel.link->join_poller(poller());
      acceptor_->on_link(std::move(parcel.link));
    } catch (const std::exception&) {
      on_failure(Failure::current());
    }
    return true;
  }

  void note_link() noexcept {
    has_had_link_ = true;
    update_need();
  }

  // A program may read one context's queue and count on that to move them all. Where that queue's poller is
  // not this lane's, the progress thread stands in.
  void update_need() noexcept {
    set_needs_progress(!unsorted_.empty() || !parcels_.empty() ||
                       (has_had_link_ && !owner_.lanes_share_a_worker()));
  }

  LaneSwitch& owner_;
  const Lane lane_;
  LossHandler on_loss_;
  Acceptor* acceptor_ = nullptr;
  // Only lane 0 has any.
  std::list<UnsortedLink> unsorted_;
  std::list<Parcel> parcels_;
  bool forwarding_ = false;
  bool has_had_link_ = false;
};

LaneSwitch::Slot::Slot(const WorkerMember& member) : member(member) {}

LaneSwitch::LaneSwitch(Port& port, const std::vector<const WorkerMember*>& lanes) : port_(port) {
  for (const WorkerMember* member : lanes) slots_.emplace_back(*member);
}

LaneSwitch::~LaneSwitch() = default;

Port& LaneSwitch::open(Lane lane, Poller& poller, LossHandler on_loss) {
  std::unique_ptr<LanePort>& port = slots_[lane].port;
  if (!port) port = std::make_unique<LanePort>(*this, lane, poller, std::move(on_loss));
  return *port;
}

void LaneSwitch::close(Lane lane) noexcept {
  slots_[lane].closed = true;
  slots_[lane].port.reset();
}

void LaneSwitch::tell_others_of_loss(Lane from, const Address& peer) noexcept try {
  for (size_t to = 0; to < slots_.size(); ++to) {
    if (to != from) slots_[from].port->send_loss(static_cast<Lane>(to), peer);
  }
} catch (const std::exception&) {
  kCoreLog.warn(FI_LOG_EP_CTRL, "cannot tell the other contexts of a lost peer: {}",
                Failure::current().what());
}

bool LaneSwitch::lanes_share_a_worker() const {
  const Worker* first = slots_.front().member.current_worker();
  return std::ranges::all_of(slots_, [&](const Slot& slot) { return slot.member.current_worker() == first; });
}

}  // namespace weft
