#include "weft/why/deadlock.h"

#include <fmt/core.h>

#include "weft/why/collective_mismatch.h"
#include "weft/why/near_miss.h"
#include "weft/why/wording.h"

namespace weft::tools::why {
namespace {

constexpr size_t kMostLinksShown = 4;

const Wait& wait_for(const Rank& rank, size_t peer) {
  return *std::ranges::find(rank.waits, peer, &Wait::peer);
}

Finding cycle_finding(const WaitGraph& graph, const std::vector<size_t>& cycle) {
  const Wording say(graph);
  Finding found{.cause = "cycle",
                .subjects = as_set(cycle),
                .predicate = cycle.size() == 1 ? "waits for itself" : "wait for each other in a cycle",
                .suspects = as_set(cycle)};
  bool all_send = true;
  for (size_t position = 0; position < cycle.size(); ++position) {
    const Wait& wait = wait_for(graph[cycle[position]], cycle[(position + 1) % cycle.size()]);
    all_send &= wait.kind == Wait::Kind::kSend;
    if (position < kMostLinksShown)
      found.details.push_back(fmt::format("  {} waits {}", say.full_name(cycle[position]), say.wait(wait)));
  }
  if (cycle.size() > kMostLinksShown)
    found.details.push_back(fmt::format("  and {} more", cycle.size() - kMostLinksShown));
  if (all_send) {
    found.cause = "send_cycle";
    found.details.push_back(
        fmt::format("Each sends before it receives, and a large or synchronous send waits for its receive.{}",
                    graph.layout().is_mpi() ? " Use MPI_Sendrecv or MPI_Isend." : ""));
  }
  return found;
}

// `waiter` waits for a rank that is in a collective, or for any rank.
Finding unmatched(const WaitGraph& graph, size_t waiter, const Wait& wait) {
  const Wording say(graph);
  const bool sends = wait.kind == Wait::Kind::kSend;
  Finding found{.cause = sends ? "unmatched_send" : "unmatched_receive",
                .subjects = {waiter},
                .predicate = "waits " + say.wait(wait),
                .suspects = {waiter}};
  if (wait.peer == kAnyone) {
    found.details.emplace_back("Nobody is left to send it: all the others wait too.");
    found.doubt = "a receive from any source does not say who should send.";
    return found;
  }
  found.suspects = as_set({waiter, wait.peer});
  found.details.push_back(fmt::format(
      "{} is in {}. Either it has left out that {}, or {} should be there too.",
      capitalised(say.full_name(wait.peer)), collective_name(graph[wait.peer].waits.front().envelope),
      sends ? "receive" : "send", say.name(waiter)));
  return found;
}

std::vector<Finding> near_misses(const WaitGraph& graph, const Indexes& receivers) {
  std::vector<Finding> findings;
  for (const size_t receiver : receivers) {
    if (auto found = near_miss(graph, receiver)) findings.push_back(std::move(*found));
  }
  return findings;
}

}  // namespace

std::vector<Finding> explain_deadlock(const WaitGraph& graph, const Indexes& knot) {
  Indexes point_to_point = knot;
  std::erase_if(point_to_point, [&](size_t index) { return graph[index].in_collective(); });
  if (point_to_point.empty()) return {collective_mismatch(graph, knot)};

  if (const std::vector<size_t> cycle = graph.cycle(point_to_point); !cycle.empty()) {
    std::vector<Finding> findings = near_misses(graph, as_set(cycle));
    if (findings.empty()) findings.push_back(cycle_finding(graph, cycle));
    return findings;
  }

  // The ranks further back in a chain of waits are victims, and their stray messages mean nothing. The
  // exception waits for a rank whose send is stuck, perhaps because it went astray.
  std::vector<Finding> chain_ends;
  Indexes candidates;
  for (const size_t index : point_to_point) {
    const auto& waits = graph[index].waits;
    const auto last =
        std::ranges::find_if(waits, [&](const Wait& wait) { return !contains(point_to_point, wait.peer); });
    if (last != waits.end()) chain_ends.push_back(unmatched(graph, index, *last));
    if (last != waits.end() || graph[waits.front().peer].waits.front().kind == Wait::Kind::kSend)
      candidates.push_back(index);
  }
  std::vector<Finding> findings = near_misses(graph, candidates);
  return findings.empty() ? chain_ends : findings;
}

}  // namespace weft::tools::why
