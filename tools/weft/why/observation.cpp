#include "weft/why/observation.h"

#include <map>
#include <unordered_map>

#include "weft/why/collective_steps.h"

namespace weft::tools::why {
namespace {

using Activity = Rank::Activity;

// A program that polled longer ago than this is elsewhere.
constexpr double kPollingSeconds = 0.5;
// One that gets little of a processor, or naps between polls, has more.
constexpr double kSeldomPollingSeconds = 2;
constexpr double kStarvedLoad = 0.1;
// An operation that is this much older than a rank's newest was posted ahead, and is not what holds it.
constexpr double kSameCallSeconds = 1;
// In processors. A rank that polls uses one at most, so beyond that another of its threads computes.
constexpr double kComputingLoad = 0.02;
constexpr double kOtherThreadsLoad = 1.5;
// More than any job has. The count comes from a process, and sizes a table.
constexpr uint32_t kMostRanks = 1 << 20;

uint64_t traffic_of(const Snapshot& snapshot) {
  uint64_t bytes = 0;
  for (const Snapshot::Endpoint& endpoint : snapshot.endpoints) {
    for (const Snapshot::Peer& peer : endpoint.peers) bytes += peer.bytes_sent + peer.bytes_received;
    for (const Snapshot::Peer& peer : endpoint.former_peers) bytes += peer.bytes_sent + peer.bytes_received;
  }
  return bytes;
}

double seconds_since_poll(const Snapshot& snapshot) {
  double seconds = snapshot.uptime_s;
  for (const Snapshot::Endpoint& endpoint : snapshot.endpoints)
    seconds = std::min(seconds, endpoint.last_poll_age_s.value_or(seconds));
  return seconds;
}

bool polls(const Snapshot& snapshot) { return seconds_since_poll(snapshot) < kPollingSeconds; }

// Keeps the waits that hold a rank now, the most telling first.
void keep_present_waits(std::vector<Wait>& waits) {
  const auto keep_if_any = [&](auto wanted) {
    if (std::ranges::any_of(waits, wanted)) std::erase_if(waits, std::not_fn(wanted));
  };
  const double newest = std::ranges::min(waits, {}, &Wait::seconds).seconds;
  keep_if_any([&](const Wait& wait) { return wait.seconds <= newest + kSameCallSeconds; });
  keep_if_any([](const Wait& wait) { return wait.kind == Wait::Kind::kCollective; });
  keep_if_any([](const Wait& wait) { return wait.peer != kAnyone; });
  std::ranges::stable_sort(waits, {}, [](const Wait& wait) { return std::pair(wait.kind, wait.seconds); });
}

class Observer {
 public:
  Observer(const Survey& before, const Survey& now, double seconds_between, const TagLayout& layout)
      : now_(now), seconds_between_(seconds_between), layout_(layout) {
    for (const Member& member : before.members) earlier_[key_of(member)] = &member;
    for (const Member& member : now.members) {
      const size_t index = add({.number = member.rank,
                                .host = printable(member.host),
                                .address = member.addresses.empty() ? "" : printable(member.addresses[0]),
                                .pid = member.pid});
      for (const std::string& address : member.addresses) by_address_[address] = index;
    }
    for (uint32_t number = 0; number < std::min(now.ranks.value_or(0), kMostRanks); ++number)
      with_number(number);
  }

  std::vector<Rank> observe() && {
    for (size_t index = 0; index < now_.members.size(); ++index) observe(index);
    for (size_t index = 0; index < now_.members.size(); ++index) note_links(index);
    if (layout_.has_steps_by_host()) join_steps_by_host(ranks_);
    if (layout_.mpi() == "Open MPI") join_reduce_and_broadcast(ranks_);
    return std::move(ranks_);
  }

 private:
  // The same for one process in both looks.
  static std::string key_of(const Member& member) {
    if (member.local) return std::to_string(member.pid);
    if (member.addresses.empty()) return {};
    return *std::ranges::min_element(member.addresses);
  }

  size_t add(Rank rank) {
    if (rank.number) by_number_.emplace(*rank.number, ranks_.size());
    ranks_.push_back(std::move(rank));
    return ranks_.size() - 1;
  }

  size_t with_number(uint32_t number) {
    const auto known = by_number_.find(number);
    return known != by_number_.end() ? known->second : add({.number = number});
  }

  size_t at_address(const std::string& address) {
    const auto [entry, is_new] = by_address_.try_emplace(address);
    if (is_new) entry->second = add({.address = printable(address)});
    return entry->second;
  }

  void observe(size_t index) {
    const Member& member = now_.members[index];
    const auto earlier = earlier_.find(key_of(member));
    const Member* before = earlier != earlier_.end() ? earlier->second : nullptr;
    if (member.snapshot) read_queues(index, *member.snapshot);
    Rank& rank = ranks_[index];
    rank.activity = activity_of(member, before, !rank.waits.empty());
    if (rank.is(Activity::kWaiting)) {
      for (Wait& wait : rank.waits) {
        // Only the latest probe is known, and one that is not repeated may be a turn in a loop over sources.
        if (wait.kind == Wait::Kind::kProbe && wait.seconds < kPollingSeconds) wait.peer = kAnyone;
        rank.awaited.push_back(wait.peer);
      }
      rank.awaited = as_set(std::move(rank.awaited));
      keep_present_waits(rank.waits);
      rank.seconds = std::max(rank.waits.front().seconds, seconds_between_);
    } else {
      rank.waits.clear();
      if (member.snapshot) rank.seconds = seconds_since_poll(*member.snapshot);
    }
  }

  [[nodiscard]] Activity activity_of(const Member& member, const Member* before, bool has_waits) const {
    // One answer that was too late says little on a busy host, and nor does one stop under a tracer.
    const bool answered_before = before != nullptr && before->snapshot;
    switch (member.state) {
      case Member::State::kStopped: return answered_before ? Activity::kMoving : Activity::kStopped;
      case Member::State::kGone: return Activity::kGone;
      case Member::State::kDenied: return Activity::kUnknown;
      case Member::State::kSilent: return answered_before ? Activity::kMoving : Activity::kSilent;
      case Member::State::kUnreachable: return answered_before ? Activity::kMoving : Activity::kUnreachable;
      case Member::State::kAnswered: break;
    }
    if (!member.snapshot || !answered_before) return Activity::kMoving;
    const Snapshot& first = *before->snapshot;
    const Snapshot& second = *member.snapshot;
    if (second.endpoints_locked_by_a_call != 0) return Activity::kUnknown;
    if (traffic_of(first) != traffic_of(second)) return Activity::kMoving;

    const double interval = second.uptime_s - first.uptime_s;
    const double load = (second.cpu_s - first.cpu_s) / std::max(interval, 0.1);
    const bool polls_seldom = seconds_since_poll(second) < std::min(interval, kSeldomPollingSeconds) &&
                              seconds_since_poll(first) < kSeldomPollingSeconds;
    if (has_waits && polls_seldom && load < kStarvedLoad) return Activity::kWaiting;
    if (!polls(second)) return load > kComputingLoad ? Activity::kComputing : Activity::kSleeping;
    if (!polls(first)) return Activity::kMoving;
    if (load > kOtherThreadsLoad) return Activity::kComputing;
    return has_waits ? Activity::kWaiting : Activity::kIdle;
  }

  void read_queues(size_t index, const Snapshot& snapshot) {
    std::vector<Wait> waits;
    std::vector<UnexpectedMessage> unexpected;
    for (const Snapshot::Endpoint& endpoint : snapshot.endpoints) {
      for (const Snapshot::Operation& send : endpoint.pending_sends) waits.push_back(wait_to_send(send));
      for (const Snapshot::Operation& receive : endpoint.posted_receives)
        add_wait_to_receive(Wait::Kind::kReceive, receive, waits);
      for (const Snapshot::Operation& probe : endpoint.missed_peeks) {
        if (probe.latest_age_s < kPollingSeconds) add_wait_to_receive(Wait::Kind::kProbe, probe, waits);
      }
      for (const Snapshot::Operation& message : endpoint.unexpected_messages)
        unexpected.push_back({at_address(message.peer), layout_.decode(message)});
      for (const Snapshot::Peer& peer : endpoint.peers) {
        // A large message is in this count from when it is announced, long before it is wanted.
        const auto announced =
            std::ranges::count(endpoint.unexpected_messages, peer.address, &Snapshot::Operation::peer);
        if (peer.incoming_transfers > announced + endpoint.unexpected_messages_left_out)
          waits.push_back({.kind = Wait::Kind::kTransfer, .peer = at_address(peer.address)});
      }
      ranks_[index].truncated |= endpoint.pending_sends_left_out + endpoint.posted_receives_left_out != 0;
    }
    ranks_[index].waits = std::move(waits);
    ranks_[index].unexpected = std::move(unexpected);
  }

  Wait wait_to_send(const Snapshot::Operation& send) {
    Wait wait{Wait::Kind::kTransfer, at_address(send.peer), layout_.decode(send), send.bytes, send.age_s};
    if (wait.envelope.kind == Envelope::Kind::kCollective) {
      wait.kind = Wait::Kind::kCollective;
    } else if (wait.envelope.kind != Envelope::Kind::kInternal) {
      wait.kind = Wait::Kind::kSend;
    }
    return wait;
  }

  void add_wait_to_receive(Wait::Kind kind, const Snapshot::Operation& receive, std::vector<Wait>& waits) {
    Wait wait{kind, kAnyone, layout_.decode(receive), receive.bytes, receive.age_s};
    const Envelope& envelope = wait.envelope;
    // An MPI library always has receives posted for its own messages.
    if (envelope.kind == Envelope::Kind::kInternal && receive.kind != "collective") return;
    if (envelope.kind == Envelope::Kind::kInternal) wait.kind = Wait::Kind::kTransfer;
    if (envelope.kind == Envelope::Kind::kCollective) wait.kind = Wait::Kind::kCollective;
    if (envelope.kind == Envelope::Kind::kAcknowledgement) wait.kind = Wait::Kind::kSend;
    if (receive.peer != "any") {
      wait.peer = at_address(receive.peer);
    } else if (envelope.source && envelope.communicator == Envelope::kWorld) {
      wait.peer = with_number(*envelope.source);
    }
    waits.push_back(wait);
  }

  // The rows that `member` has for `peer`.
  std::vector<const Snapshot::Peer*> links(size_t member, size_t peer) const {
    std::vector<const Snapshot::Peer*> rows;
    for (const Snapshot::Endpoint& endpoint : now_.members[member].snapshot->endpoints) {
      for (const Snapshot::Peer& row : endpoint.peers) {
        const auto owner = by_address_.find(row.address);
        if (owner != by_address_.end() && owner->second == peer) rows.push_back(&row);
      }
    }
    return rows;
  }

  // Both ranks are at rest, so whatever one has sent should have arrived.
  [[nodiscard]] bool in_transit(size_t sender, size_t receiver) const {
    uint64_t sent = 0;
    uint64_t received = 0;
    for (const Snapshot::Peer* link : links(sender, receiver)) {
      if (link->state == "connecting") return true;
      if (link->transport == "shm" || link->resumed != 0) return false;
      sent += link->bytes_sent;
    }
    const auto incoming = links(receiver, sender);
    for (const Snapshot::Peer* link : incoming) received += link->bytes_received;
    return !incoming.empty() && sent > received;
  }

  void note_links(size_t index) {
    if (!now_.members[index].snapshot) return;
    for (const Snapshot::Endpoint& endpoint : now_.members[index].snapshot->endpoints) {
      for (const Snapshot::Peer& former : endpoint.former_peers) {
        const auto owner = by_address_.find(former.address);
        if (former.lost && owner != by_address_.end()) ranks_[owner->second].loss = printable(former.cause);
      }
    }
    for (const Wait& wait : ranks_[index].waits) {
      if (wait.peer >= now_.members.size() || !now_.members[wait.peer].snapshot) continue;
      if (!ranks_[wait.peer].is(Activity::kMoving) && in_transit(wait.peer, index))
        ranks_[index].cut_from = wait.peer;
    }
  }

  const Survey& now_;
  double seconds_between_;
  const TagLayout& layout_;
  std::map<std::string, const Member*> earlier_;
  std::unordered_map<std::string, size_t> by_address_;
  std::unordered_map<uint32_t, size_t> by_number_;
  std::vector<Rank> ranks_;
};

}  // namespace

std::vector<Rank> observe(const Survey& before, const Survey& now, double seconds_between,
                          const TagLayout& layout) {
  return Observer(before, now, seconds_between, layout).observe();
}

}  // namespace weft::tools::why
