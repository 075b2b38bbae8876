// Surveys of jobs that never ran.
#pragma once

#include <fmt/core.h>

#include <map>

#include "weft/why/presentation.h"

namespace weft::tools::why {

// Open MPI's tags, which a test may use as they are in a job without MPI.
constexpr uint64_t kAllreduceTag = 0xfffffff4;
constexpr uint64_t kBarrierTag = 0xfffffff0;
constexpr uint64_t kBcastTag = 0xffffffef;
constexpr uint64_t kReduceTag = 0xffffffeb;
constexpr uint64_t kSynchronousBit = 1ULL << 32;
constexpr uint64_t kAcknowledgementBit = 2ULL << 32;
constexpr uint64_t on_communicator(uint64_t communicator, uint64_t tag) { return communicator << 34 | tag; }

constexpr uint32_t kAnySource = UINT32_MAX;

// At first all its ranks poll, with nothing posted. The lower half is on the host n0 and the upper on n1.
class MadeUpJob {
 public:
  explicit MadeUpJob(uint32_t ranks, const std::string& libraries = "libmpi.so.40 libopen-pal.so.40") {
    survey.ranks = ranks;
    for (uint32_t rank = 0; rank < ranks; ++rank) {
      Snapshot snapshot{.rank = rank, .libraries = libraries, .uptime_s = 1000};
      snapshot.endpoints.push_back({.address = address_of(rank), .last_poll_age_s = 0});
      survey.members.push_back({.rank = rank,
                                .host = rank < ranks / 2 ? "n0" : "n1",
                                .pid = static_cast<pid_t>(100 + rank),
                                .addresses = {address_of(rank)},
                                .snapshot = snapshot});
    }
  }

  static std::string address_of(uint32_t rank) {
    return rank == kAnySource ? "any" : fmt::format("fi_sockaddr_in://10.0.0.1:{}", 1000 + rank);
  }

  Snapshot::Endpoint& endpoint(uint32_t rank) { return survey.members[rank].snapshot->endpoints[0]; }

  Snapshot::Operation& receives(uint32_t rank, uint32_t from, uint64_t tag) {
    return endpoint(rank).posted_receives.emplace_back(operation(from, tag, ignore));
  }

  void has_sent(uint32_t rank, uint32_t to, uint64_t tag) {
    endpoint(to).unexpected_messages.push_back(operation(rank, tag));
  }

  void sends(uint32_t rank, uint32_t to, uint64_t tag) {
    endpoint(rank).pending_sends.emplace_back(operation(to, tag)).bytes = 1 << 20;
    has_sent(rank, to, tag);
  }

  // Those that have posted nothing and still poll wait in a collective for `absent`.
  void rest_wait_for(uint32_t absent, uint64_t tag = kBarrierTag) {
    for (uint32_t rank = 0; rank < survey.members.size(); ++rank) {
      if (rank == absent || !survey.members[rank].snapshot) continue;
      const Snapshot::Endpoint& own = endpoint(rank);
      if (own.posted_receives.empty() && own.pending_sends.empty() && own.missed_peeks.empty() &&
          own.last_poll_age_s == 0) {
        receives(rank, absent, tag);
      }
    }
  }

  void computes(uint32_t rank, double seconds = 100) {
    endpoint(rank).last_poll_age_s = seconds;
    loads[rank] = 1;
  }

  void is(uint32_t rank, Member::State state) {
    survey.members[rank].state = state;
    survey.members[rank].snapshot.reset();
  }

  // The second look differs from the first only in `loads` and `moving`.
  [[nodiscard]] Explanation explain(double seconds_between = kPatience) const {
    Survey later = survey;
    for (Member& member : later.members) {
      if (member.snapshot) member.snapshot->uptime_s += seconds_between;
    }
    for (const auto& [rank, load] : loads) later.members[rank].snapshot->cpu_s += load * seconds_between;
    for (const uint32_t rank : moving)
      later.members[rank].snapshot->endpoints[0].peers.push_back({.bytes_sent = 8});
    return {survey, later, seconds_between, kPatience};
  }

  [[nodiscard]] std::string text() const { return as_text(explain()); }

  // "tag_mismatch 2 5; stopped 7?", where ? marks a doubt.
  [[nodiscard]] std::string blame(double seconds_between = kPatience) const {
    const Explanation explanation = explain(seconds_between);
    std::string text;
    for (const Finding& found : explanation.findings) {
      text += fmt::format("{}{}", text.empty() ? "" : "; ", found.cause);
      for (const size_t suspect : found.suspects) text += fmt::format(" {}", suspect);
      if (!found.doubt.empty()) text += '?';
    }
    return text;
  }

  static constexpr double kPatience = 3;

  Survey survey;
  // Of the operations that are added from now on.
  double age_s = 312;
  uint64_t ignore = kSynchronousBit;
  std::map<uint32_t, double> loads;
  std::vector<uint32_t> moving;

 private:
  [[nodiscard]] Snapshot::Operation operation(uint32_t peer, uint64_t tag, uint64_t ignored = 0) const {
    return {.kind = "tagged", .peer = address_of(peer), .tag = tag, .ignore = ignored, .age_s = age_s};
  }
};

}  // namespace weft::tools::why
