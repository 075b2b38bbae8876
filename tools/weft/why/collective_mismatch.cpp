#include "weft/why/collective_mismatch.h"

#include <fmt/core.h>

#include "weft/why/wording.h"

namespace weft::tools::why {
namespace {

using Shape = Collective::Shape;

bool same_collective(const Envelope& a, const Envelope& b) {
  return a.kind == b.kind && a.communicator == b.communicator && a.tag == b.tag &&
         a.collective.name == b.collective.name && a.step == b.step;
}

bool has_root(const Envelope& call) {
  return call.collective.shape == Shape::kToRoot || call.collective.shape == Shape::kFromRoot;
}

const Envelope& call_of(const Rank& rank) { return rank.waits.front().envelope; }

// What follows if one collective is the call that all should be in.
struct Hypothesis {
  Envelope call;
  Indexes callers;
  // The ranks that keep the callers waiting.
  Indexes absent;
  // Ranks that have been through it: they are elsewhere, and a message that they sent in it is still there.
  Indexes passed;

  Hypothesis(const WaitGraph& graph, const Indexes& knot, const Envelope& collective) : call(collective) {
    callers = graph.all(
        [&](const Rank& rank) { return rank.in_collective() && same_collective(call_of(rank), call); });
    for (const size_t caller : callers) {
      for (const Wait& wait : graph[caller].waits) {
        if (contains(knot, wait.peer) && !contains(callers, wait.peer)) absent.push_back(wait.peer);
      }
    }
    // Only of the world is it known who belongs to it. A call that was made in steps on several hosts is
    // most likely on the world too.
    const auto on_other_host = [&](size_t caller) {
      return graph[caller].host != graph[callers.front()].host;
    };
    const bool on_world =
        call.communicator == Envelope::kWorld ||
        (call.communicator == Envelope::kUnknown && std::ranges::any_of(callers, on_other_host));
    const bool needs_everyone = call.collective.shape == Shape::kAllToAll && on_world && !call.step;
    for (size_t index = 0; index < graph.ranks().size(); ++index) {
      const bool elsewhere = graph[index].is(Rank::Activity::kWaiting) && !contains(callers, index);
      if (needs_everyone && elsewhere) absent.push_back(index);
      for (const UnexpectedMessage& message : graph[index].unexpected) {
        if (same_collective(message.envelope, call) && !contains(callers, message.sender))
          passed.push_back(message.sender);
      }
    }
    absent = as_set(std::move(absent));
    passed = as_set(std::move(passed));
  }

  // Lower is likelier.
  [[nodiscard]] std::pair<size_t, bool> cost() const { return {absent.size(), passed.empty()}; }
};

// "is in MPI_Barrier"
std::string whereabouts(const WaitGraph& graph, const Hypothesis& hypothesis) {
  const Wording say(graph);
  const std::string_view verb = agreeing(hypothesis.absent, "is", "are");
  const Wait& first = graph[hypothesis.absent.front()].waits.front();
  const bool alike = std::ranges::all_of(hypothesis.absent, [&](size_t index) {
    return graph[index].in_collective() && same_collective(call_of(graph[index]), first.envelope);
  });
  if (!alike) return fmt::format("{} in other calls", verb);
  if (first.envelope.communicator != hypothesis.call.communicator)
    return fmt::format("{} {}", verb, say.wait(first));
  return fmt::format("{} in {}", verb, collective_name(first.envelope));
}

// Each has called it, and their messages have missed each other.
Finding different_arguments(const WaitGraph& graph, const Hypothesis& hypothesis, const Indexes& waiters) {
  const Wording say(graph);
  const bool rooted = has_root(hypothesis.call);
  Indexes suspects = waiters;
  for (const size_t waiter : waiters) {
    if (graph[waiter].waits.front().peer != kAnyone) suspects.push_back(graph[waiter].waits.front().peer);
  }
  const Wait& first = graph[waiters.front()].waits.front();
  return {.cause = rooted ? "root_mismatch" : "argument_mismatch",
          .subjects = waiters,
          .predicate = fmt::format("{} {}", agreeing(waiters, "waits", "wait"), say.wait(first)),
          .suspects = as_set(std::move(suspects)),
          .details = {fmt::format("The {} not match: {} waits for {}, which has made that call too.",
                                  rooted ? "roots do" : "arguments do", say.name(waiters.front()),
                                  say.name(first.peer))},
          .doubt = "the ranks may instead have made the call a different number of times."};
}

}  // namespace

Finding collective_mismatch(const WaitGraph& graph, const Indexes& knot) {
  std::vector<Hypothesis> hypotheses;
  for (const size_t index : knot) {
    const auto has_it = [&](const Hypothesis& known) { return contains(known.callers, index); };
    if (std::ranges::none_of(hypotheses, has_it)) hypotheses.emplace_back(graph, knot, call_of(graph[index]));
  }
  if (hypotheses.size() == 1) {
    const std::vector<size_t> cycle = graph.cycle(knot);
    return different_arguments(graph, hypotheses[0], cycle.empty() ? knot : as_set(cycle));
  }
  // A root that waits alone is how a skipped reduction looks. Otherwise the majority is likelier to be right.
  std::ranges::stable_sort(hypotheses, {}, [](const Hypothesis& each) {
    return std::tuple(each.absent.empty(), each.cost(), each.call.collective.shape != Shape::kToRoot,
                      SIZE_MAX - each.callers.size());
  });

  for (const Hypothesis& each : hypotheses) {
    if (!has_root(each.call)) continue;
    Indexes misled = each.callers;
    std::erase_if(misled,
                  [&](size_t caller) { return !contains(each.passed, graph[caller].waits.front().peer); });
    if (!misled.empty()) return different_arguments(graph, each, misled);
  }
  const Hypothesis& best = hypotheses[0];
  if (best.absent.empty()) return different_arguments(graph, best, knot);

  const Wording say(graph);
  Finding found{
      .cause = "collective_mismatch",
      .subjects = best.absent,
      .predicate = whereabouts(graph, best),
      .suspects = best.absent,
      .details = {fmt::format("The collectives do not match: {} {} skipped {}{}.", say.names(best.absent),
                              agreeing(best.absent, "has", "have"), collective_name(best.call),
                              has_root(best.call) ? ", or named another root" : ", or changed their order")}};
  // Had one of several callers skipped a call that needs everyone, the other callers would be in that one.
  const Hypothesis& rival = hypotheses[1];
  const bool outnumbered =
      rival.call.collective.shape == Shape::kAllToAll && rival.callers.size() == 1 && best.callers.size() > 1;
  if (rival.cost() == best.cost() && !outnumbered) {
    found.doubt =
        fmt::format("{} may instead have skipped {}.", say.names(rival.absent), collective_name(rival.call));
    found.suspects.insert(found.suspects.end(), rival.absent.begin(), rival.absent.end());
    found.suspects = as_set(std::move(found.suspects));
  } else if (best.call.collective.shape == Shape::kToRoot && best.callers.size() > 1) {
    found.doubt =
        fmt::format("one of {} may be the one that has named another root.", say.names(best.callers));
  } else if (std::ranges::any_of(hypotheses, [](const Hypothesis& each) { return each.call.step; })) {
    found.doubt = "this MPI makes one collective of several, and not all its steps pass through Weft.";
  }
  return found;
}

}  // namespace weft::tools::why
