#include "weft/why/collective_steps.h"

#include <map>
#include <set>

namespace weft::tools::why {
namespace {

bool has_two_levels(std::span<const Rank> ranks) {
  std::multiset<std::string_view> hosts;
  for (const Rank& rank : ranks) {
    if (!rank.host.empty()) hosts.insert(rank.host);
  }
  const size_t distinct = std::set(hosts.begin(), hosts.end()).size();
  return distinct > 1 && distinct < hosts.size();
}

// Those whose waits all stay on a host, or all leave it. A program's own may be among them.
std::set<uint32_t> step_communicators(std::span<const Rank> ranks) {
  std::map<uint32_t, std::set<bool>> stays_on_host;
  for (const Rank& rank : ranks) {
    if (!rank.in_collective()) continue;
    for (const Wait& wait : rank.waits) {
      if (wait.peer != kAnyone)
        stays_on_host[wait.envelope.communicator].insert(ranks[wait.peer].host == rank.host);
    }
  }
  std::set<uint32_t> communicators;
  for (const auto& [communicator, kinds] : stays_on_host) {
    if (communicator != Envelope::kWorld && kinds.size() == 1) communicators.insert(communicator);
  }
  return communicators;
}

// The steps of one call never wait for each other in a cycle.
bool has_cycle(std::span<const Rank> ranks, const Indexes& callers) {
  return std::ranges::any_of(callers, [&](size_t at) {
    for (size_t steps = 0; steps <= callers.size(); ++steps, at = ranks[at].waits.front().peer) {
      if (!contains(callers, at)) return false;
    }
    return true;
  });
}

std::optional<Collective> call_made_of(std::span<const Rank> ranks, const Indexes& callers) {
  std::map<std::string_view, Collective> steps;
  for (const size_t caller : callers) {
    const Collective& step = ranks[caller].waits.front().envelope.collective;
    steps.emplace(step.name, step);
  }
  // Between hosts, a step may be nonblocking.
  const bool some_unnamed =
      std::erase_if(steps, [](const auto& step) { return !step.first.starts_with("MPI_"); }) != 0;
  if (!steps.contains("MPI_Bcast"))
    return steps.size() == 1 ? std::optional(steps.begin()->second) : std::nullopt;
  if (steps.contains("MPI_Reduce") || steps.contains("MPI_Allreduce"))
    return Collective{"MPI_Allreduce", Collective::Shape::kAllToAll};
  if (steps.contains("MPI_Gather") || steps.contains("MPI_Allgather"))
    return Collective{"MPI_Allgather", Collective::Shape::kAllToAll};
  if (steps.size() != 1) return std::nullopt;
  return some_unnamed ? Collective{"MPI_Allreduce or MPI_Bcast"} : steps.begin()->second;
}

Envelope as_call(const Collective& call, uint32_t communicator = Envelope::kUnknown) {
  return {.kind = Envelope::Kind::kCollective, .communicator = communicator, .collective = call};
}

void put_into(const Envelope& call, std::span<Rank> ranks, const Indexes& callers) {
  for (const size_t caller : callers) {
    for (Wait& wait : ranks[caller].waits) wait.envelope = call;
  }
}

}  // namespace

void join_reduce_and_broadcast(std::span<Rank> ranks) {
  constexpr Collective kBoth{"MPI_Allreduce (or MPI_Reduce and MPI_Bcast)", Collective::Shape::kAllToAll};
  std::map<uint32_t, Indexes> callers;
  std::set<uint32_t> reducing;
  std::set<uint32_t> broadcasting;
  for (size_t index = 0; index < ranks.size(); ++index) {
    for (const UnexpectedMessage& message : ranks[index].unexpected) {
      if (message.envelope.collective.name == "MPI_Reduce") reducing.insert(message.envelope.communicator);
    }
    if (!ranks[index].in_collective()) continue;
    const Envelope& step = ranks[index].waits.front().envelope;
    if (step.collective.name != "MPI_Reduce" && step.collective.name != "MPI_Bcast") continue;
    (step.collective.name == "MPI_Reduce" ? reducing : broadcasting).insert(step.communicator);
    callers[step.communicator].push_back(index);
  }
  for (const uint32_t communicator : broadcasting) {
    if (reducing.contains(communicator) && !has_cycle(ranks, callers[communicator]))
      put_into(as_call(kBoth, communicator), ranks, callers[communicator]);
  }
}

void join_steps_by_host(std::span<Rank> ranks) {
  if (!has_two_levels(ranks)) return;
  const std::set<uint32_t> communicators = step_communicators(ranks);
  const auto is_step = [&](const Envelope& envelope) {
    return envelope.kind == Envelope::Kind::kCollective && communicators.contains(envelope.communicator);
  };

  // A barrier consists of barriers, and no other call has one.
  std::map<bool, Indexes> callers_by_barrier;
  for (size_t index = 0; index < ranks.size(); ++index) {
    if (!ranks[index].in_collective()) continue;
    const Envelope& envelope = ranks[index].waits.front().envelope;
    if (is_step(envelope)) callers_by_barrier[envelope.collective.name == "MPI_Barrier"].push_back(index);
  }
  for (const auto& [barrier, callers] : callers_by_barrier) {
    const std::optional<Collective> call = call_made_of(ranks, callers);
    if (!call || has_cycle(ranks, callers)) continue;
    put_into(as_call(*call), ranks, callers);
    for (Rank& rank : ranks) {
      for (UnexpectedMessage& message : rank.unexpected) {
        if (is_step(message.envelope) && message.envelope.collective.name == call->name)
          message.envelope = as_call(*call);
      }
    }
  }
}

}  // namespace weft::tools::why
