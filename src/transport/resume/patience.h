#pragma once

#include <algorithm>
#include <optional>

#include "base/event/poller.h"

namespace weft::resume {

struct TimeLimits {
  // How long a peer may stay out of reach.
  std::chrono::milliseconds silence;
  // After this much silence a connection ends by itself, with FI_ETIMEDOUT.
  std::chrono::milliseconds connection_silence;
  // How long to try a listener that has never said anything and drops every connection.
  std::chrono::milliseconds greeting;
  // A peer that refuses a connection may yet be alive: behind NAT, or closed with data still to deliver. It
  // has this long to dial us.
  std::chrono::milliseconds refusal = std::chrono::milliseconds(500);
  // Over udp. A host refuses only six datagrams in a row, and then one a second, so few attempts must do. And
  // a firewall that breaks a connection by rejecting a datagram may as well reject the first of the next.
  bool refusals_are_datagrams = false;
};

// Whether an error code says that there is no path to a host just now.
bool is_unreachable(int code);

// Decides, each time a session loses a connection, whether and when to dial again. It adds up the pauses and
// attempts that it has seen, so the time in which this process was stopped does not count against the peer.
class Patience {
 public:
  // Whether a listener has taken a connection of the session, and whether the peer is known to have the
  // session.
  enum class Contact : uint8_t { kNone, kReached, kHeard };

  // The peer can dial only a port that is open.
  enum class OwnPort : uint8_t { kOpen, kClosedWithDataLeft, kClosed };

  explicit Patience(const TimeLimits& limits) : limits_(limits) {}

  void on_dial();
  void on_connected();
  // A path that admits connections and then carries nothing is as good as silent, so only this ends a
  // silence.
  void on_progress() { silence_ = {}; }

  // The peer will call within `time` if it is alive, so refusals mean nothing until then.
  void expect_call_within(Clock::duration time) { refused_for_ = -std::max(time, Clock::duration{}); }

  // Returns why the session is over, or nothing if it should dial after pause().
  std::optional<Failure> judge(const Failure& cause, Contact contact, OwnPort port);
  [[nodiscard]] Clock::duration pause() const { return pause_; }
  [[nodiscard]] bool long_silent() const { return silence_ >= limits_.connection_silence; }

 private:
  // Sets the pause if a refusal is worth another attempt.
  bool doubts_refusal(OwnPort port);

  const TimeLimits& limits_;
  uint8_t refusals_ = 0;
  Clock::time_point dialed_at_;
  // The start of a pause that counts as silence.
  std::optional<Clock::time_point> paused_at_;
  Clock::duration pause_{};
  Clock::duration silence_{};
  Clock::duration refused_for_{};
  Clock::duration dropped_for_{};
};

}  // namespace weft::resume
