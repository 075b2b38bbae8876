#include "transport/wrapping/shaken_link.h"

#include <array>
#include <vector>

#include "transport/thresholds.h"
#include "transport/wrapping/wrapping_link.h"

namespace weft {
namespace {

// Far longer than a round trip, yet short enough for what a post accepted to leave within a millisecond.
constexpr std::chrono::microseconds kLongestShakePause{400};
// After a pause the link may run undisturbed for up to this long, so that dense traffic keeps a fair share of
// its rate.
constexpr std::chrono::microseconds kLongestCalm{200};
constexpr size_t kMostHeldBytes = 256 * kKiB;

// Only the smallest messages go before they are matched, and none counts as transmitted until the peer says
// so.
constexpr LinkTraits cramped(LinkTraits traits) {
  traits.eager_limit = traits.unsolicited_limit = kGuaranteedPayload;
  traits.sent_means_transmitted = false;
  return traits;
}

// A link's traits must outlive it.
constexpr std::array kCrampedTraits{cramped(kShmTraits), cramped(kTcpTraits), cramped(kUdpTraits),
                                    cramped(kVerbsTraits)};

const LinkTraits& cramped_like(const LinkTraits& usual) {
  for (const LinkTraits& traits : kCrampedTraits) {
    if (traits.name == usual.name) return traits;
  }
  return usual;
}

// Each direction alternates between flowing and pausing. One timer ends the pauses of both.
class ShakenLink final : public WrappingLink {
 public:
  ShakenLink(std::unique_ptr<Link> link, const LinkTraits& traits, Dice dice)
      : WrappingLink(std::move(link), traits), dice_(dice) {}

  bool send(Bytes header, Bytes payload, bool /*more*/) override {
    if (inner().ended() || stalled_) return false;
    // Every stall is followed by at least one frame.
    if (!std::exchange(had_stall_, false) && pause_now(output_calm_until_)) {
      stalled_ = true;
      return false;
    }
    // The next frame may be stalled, so none is promised.
    if (!inner().send(header, payload, false)) return false;
    count_sent(header.size() + payload.size());
    return true;
  }

  void finish() override { inner().finish(); }
  std::unique_ptr<Exposure> expose(MutableBytes buffer) override { return inner().expose(buffer); }
  Push push(Window window, size_t offset, Bytes data) override {
    return stalled_ ? Push::kNoRoom : inner().push(window, offset, data);
  }

  // If joining fails, on_end() would deliver the held frames, and there may be no user yet.
  void join_poller(Poller& poller) noexcept override {
    std::vector<OwnedFrame> held = std::exchange(held_, {});
    WrappingLink::join_poller(poller);
    held_ = std::move(held);
  }

 private:
  Clock::duration up_to(std::chrono::microseconds longest) {
    return std::chrono::microseconds(dice_.below(longest.count()));
  }

  bool pause_now(Clock::time_point calm_until) {
    if (Clock::now() < calm_until || !dice_.one_in(2)) return false;
    if (!timer_set()) set_timer(up_to(kLongestShakePause));
    set_needs_progress(true);
    return true;
  }

  Clock::time_point end_of_calm() {
    return dice_.one_in(2) ? Clock::time_point() : Clock::now() + up_to(kLongestCalm);
  }

  void on_timer() override {
    set_needs_progress(false);
    const bool stalled = std::exchange(stalled_, false);
    if (stalled) {
      had_stall_ = true;
      output_calm_until_ = end_of_calm();
    }
    if (release()) {
      input_calm_until_ = end_of_calm();
      end_batch();
    }
    if (stalled) user().on_room();
  }

  // A caller of receive() relies on getting all that has arrived, so nothing stays held.
  bool take_input() override {
    const uint64_t before = bytes_received();
    inner().receive();
    if (!ended() && release()) end_batch();
    return bytes_received() != before;
  }

  // Delivers the frames that were held, and says whether there were any.
  bool release() {
    const std::vector<OwnedFrame> held = std::exchange(held_, {});
    held_bytes_ = 0;
    for (const OwnedFrame& frame : held) deliver(frame.header(), frame.payload());
    return !held.empty();
  }

  void on_frame(Bytes header, Bytes payload) override {
    if (ended()) return;
    if (held_bytes_ + payload.size() > kMostHeldBytes) {
      release();
    } else if (!held_.empty() || pause_now(input_calm_until_)) {
      held_.emplace_back(header, payload);
      held_bytes_ += header.size() + payload.size();
      return;
    }
    deliver(header, payload);
  }

  void on_batch_end() override {
    if (!ended()) end_batch();
  }

  void on_room() override {
    if (!ended()) user().on_room();
  }

  void on_end(const Failure& cause) noexcept override {
    try {
      if (!ended()) release();
      end(cause);
    } catch (const std::exception&) {
      end(Failure::current());
    }
  }

  Dice dice_;
  bool stalled_ = false;
  bool had_stall_ = false;
  Clock::time_point output_calm_until_;
  Clock::time_point input_calm_until_;
  std::vector<OwnedFrame> held_;
  size_t held_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Link> shake_link(std::unique_ptr<Link> link, Dice dice) {
  const LinkTraits& traits = dice.one_in(2) ? cramped_like(link->traits()) : link->traits();
  return std::make_unique<ShakenLink>(std::move(link), traits, dice);
}

}  // namespace weft
