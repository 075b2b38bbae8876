#include "transport/resume/patience.h"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cerrno>

#include "base/shortage.h"

namespace weft::resume {
namespace {

constexpr Clock::duration kFirstPause = std::chrono::milliseconds(1);
constexpr Clock::duration kLongestPause = std::chrono::milliseconds(256);
// With the one that broke the connection, fewer than a host sends in a row.
constexpr uint8_t kRefusalsOfProof = 4;

bool is_reset(int code) { return code == ECONNRESET || code == ECONNABORTED || code == ENOTCONN; }

}  // namespace

bool is_unreachable(int code) {
  return code == EHOSTUNREACH || code == EHOSTDOWN || code == ENETUNREACH || code == ENETDOWN ||
         code == EADDRNOTAVAIL;
}

void Patience::on_dial() {
  dialed_at_ = Clock::now();
  // A pause is cut short when a descriptor comes free.
  if (paused_at_) silence_ += std::min(dialed_at_ - *paused_at_, pause_);
  paused_at_.reset();
}

void Patience::on_connected() {
  pause_ = refused_for_ = dropped_for_ = {};
  refusals_ = 0;
  paused_at_.reset();
}

bool Patience::doubts_refusal(OwnPort port) {
  if (port == OwnPort::kOpen) {
    if (refused_for_ >= limits_.refusal) return false;
    if (limits_.refusals_are_datagrams)
      pause_ = std::max<Clock::duration>(pause_, limits_.refusal - refused_for_);
    refused_for_ += pause_;
    return true;
  }
  // The peer is being refused by our own host meanwhile, and will not wait long.
  pause_ = kFirstPause;
  return port == OwnPort::kClosedWithDataLeft && limits_.refusals_are_datagrams &&
         ++refusals_ < kRefusalsOfProof;
}

std::optional<Failure> Patience::judge(const Failure& cause, Contact contact, OwnPort port) {
  const int code = cause.code();
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  // The peer has admitted us before, so whoever rejects us now has taken its address.
  if (code == FI_ECONNREFUSED || (code == FI_EKEYREJECTED && contact == Contact::kHeard)) {
    if (contact == Contact::kNone) return cause;
    if (!doubts_refusal(port)) {
      if (contact == Contact::kHeard) return Failure(FI_ECONNRESET, "its process ended or closed the link");
      return Failure(
          FI_ECONNRESET,
          "it closed the connection without a greeting: it has ended, or is not this version of Weft");
    }
    return std::nullopt;
  }

  if (code == FI_ETIMEDOUT) {
    silence_ += limits_.connection_silence;
  } else if (is_unreachable(code) || is_shortage(cause)) {
    silence_ += std::min<Clock::duration>(Clock::now() - dialed_at_, limits_.connection_silence);
  } else if (is_reset(code)) {
    if (contact != Contact::kHeard && dropped_for_ >= limits_.greeting) {
      return Failure(FI_ETIMEDOUT, "it has dropped every connection for {} ms: {}", limits_.greeting.count(),
                     cause.what());
    }
    dropped_for_ += pause_;
  } else {
    return cause;
  }
  if (silence_ >= limits_.silence)
    return Failure(FI_ETIMEDOUT, "out of reach for {} ms: {}", limits_.silence.count(), cause.what());
  paused_at_ = Clock::now();
  return std::nullopt;
}

}  // namespace weft::resume
