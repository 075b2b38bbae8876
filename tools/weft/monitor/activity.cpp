#include "weft/monitor/activity.h"

#include <algorithm>

namespace weft::tools {
namespace {

// A process that polls can be off its processor for about this long.
constexpr double kLongestPauseInPolling = 0.1;

void add_counts(const Snapshot::Endpoint& endpoint, Activity& activity) {
  if (endpoint.sent.empty() && endpoint.waited.empty()) return;
  if (!activity.counts) activity.counts = Activity::Counts{};
  Activity::Counts& counts = *activity.counts;
  for (const Snapshot::Sent& sent : endpoint.sent) {
    counts.messages += sent.messages;
    counts.bytes += sent.bytes;
  }
  for (const Snapshot::Wait& sum : endpoint.waited) counts.waited += sum.seconds;
}

}  // namespace

Activity activity_of(const Snapshot& snapshot) {
  Activity activity;
  const auto add_link = [&](const auto& link) {
    for (Activity::Bytes* bytes : {&activity.all_links, &activity.by_transport[link.transport]}) {
      bytes->sent += link.bytes_sent;
      bytes->received += link.bytes_received;
    }
  };
  std::ranges::for_each(snapshot.closed_links, add_link);
  for (const Snapshot::Endpoint& endpoint : snapshot.endpoints) {
    std::ranges::for_each(endpoint.peers, add_link);
    for (const Snapshot::Peer& peer : endpoint.peers) activity.resumed += peer.resumed;
    for (const Snapshot::Peer& peer : endpoint.former_peers) activity.resumed += peer.resumed;
    activity.peers += endpoint.peers.size();
    activity.pending_sends += endpoint.pending_sends.size() + endpoint.pending_sends_left_out;
    activity.posted_receives += endpoint.posted_receives.size() + endpoint.posted_receives_left_out;
    activity.unexpected_messages +=
        endpoint.unexpected_messages.size() + endpoint.unexpected_messages_left_out;
    activity.unexpected_total += endpoint.unexpected_total;
    if (const auto age = endpoint.last_poll_age_s)
      activity.last_poll_age_s = std::min(*age, activity.last_poll_age_s.value_or(*age));
    add_counts(endpoint, activity);
  }
  activity.waiting = activity.last_poll_age_s && *activity.last_poll_age_s < kLongestPauseInPolling;
  return activity;
}

bool may_be_running(const Member& member) {
  return member.state != Member::State::kGone && member.state != Member::State::kDenied;
}

}  // namespace weft::tools
