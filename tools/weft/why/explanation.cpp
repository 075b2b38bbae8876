#include "weft/why/explanation.h"

#include <fmt/core.h>

#include <iterator>
#include <map>

#include "weft/why/deadlock.h"
#include "weft/why/near_miss.h"
#include "weft/why/wording.h"

namespace weft::tools::why {
namespace {

using Activity = Rank::Activity;

// A deadlock counts once it is this old.
constexpr double kDeadlockSeconds = 1;
// While other ranks make progress, a wait for one that computes is usual, and must be this old to count.
constexpr double kPatienceAmidProgressSeconds = 30;

Indexes without(const Indexes& all, const Indexes& some) {
  Indexes rest;
  std::ranges::set_difference(all, some, std::back_inserter(rest));
  return rest;
}

Indexes with(const Indexes& a, const Indexes& b) {
  Indexes both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

Indexes common_to(const Indexes& a, const Indexes& b) { return without(a, without(a, b)); }

Indexes doing(const WaitGraph& graph, Activity activity) {
  return graph.all([&](const Rank& rank) { return rank.is(activity); });
}

double shortest(const WaitGraph& graph, const Indexes& ranks) {
  return graph[std::ranges::min(ranks, {}, [&](size_t index) { return graph[index].seconds; })].seconds;
}

// The words that complete a sentence about ranks that have one activity.
std::string predicate_of(const WaitGraph& graph, const Indexes& ranks) {
  const Wording say(graph);
  const std::string_view is = agreeing(ranks, "is", "are");
  const std::string_view has = agreeing(ranks, "has", "have");
  const std::string_view does = agreeing(ranks, "does", "do");
  switch (graph[ranks.front()].activity) {
    case Activity::kMoving: return fmt::format("{} making progress", is);
    case Activity::kIdle: return fmt::format("{} in {} with no send or receive posted", is, say.library());
    case Activity::kComputing: return fmt::format("{} computing outside {}", is, say.library());
    case Activity::kSleeping: return fmt::format("{} asleep or blocked outside {}", is, say.library());
    case Activity::kStopped: return fmt::format("{} stopped by a signal or a debugger", is);
    case Activity::kSilent: return fmt::format("{} not answer, and {} probably stopped", does, is);
    case Activity::kUnreachable: return "cannot be reached";
    case Activity::kGone: return fmt::format("{} ended", has);
    case Activity::kUnknown: return "could not be asked";
    case Activity::kWaiting: break;
  }
  const Wait& first = graph[ranks.front()].waits.front();
  const std::string exactly = say.wait(first);
  const bool alike = std::ranges::all_of(
      ranks, [&](size_t index) { return say.wait(graph[index].waits.front()) == exactly; });
  return fmt::format("{} {}", agreeing(ranks, "waits", "wait"), alike ? exactly : say.kind_of_wait(first));
}

std::vector<Group> groups_of(const WaitGraph& graph, const Indexes& ranks) {
  const Wording say(graph);
  std::map<std::pair<Activity, std::string>, Indexes> alike;
  for (const size_t index : ranks) {
    const Rank& rank = graph[index];
    alike[{rank.activity, rank.waits.empty() ? "" : say.kind_of_wait(rank.waits.front())}].push_back(index);
  }
  std::vector<Group> groups;
  for (const auto& [key, members] : alike) {
    const bool timed = key.first == Activity::kWaiting || key.first == Activity::kComputing ||
                       key.first == Activity::kSleeping;
    groups.push_back({members, predicate_of(graph, members), timed ? shortest(graph, members) : 0});
  }
  std::ranges::stable_sort(groups, std::greater(), [](const Group& group) { return group.ranks.size(); });
  return groups;
}

// Follows the waits to where they end. A rank that has posted several operations is taken to need only one of
// them, so that a receive which was posted ahead blames nobody.
class Detective {
 public:
  Detective(const WaitGraph& graph, bool patience_over)
      : graph_(graph), say_(graph), patience_over_(patience_over), moving_(doing(graph, Activity::kMoving)) {
    stalled_ = without(doing(graph, Activity::kWaiting), graph.helped_by(moving_));
    const Indexes alive = graph.all([](const Rank& rank) {
      return rank.is(Activity::kIdle) || rank.is(Activity::kComputing) || rank.is(Activity::kSleeping) ||
             rank.is(Activity::kUnknown);
    });
    hopeless_ = without(stalled_, graph.helped_by(alive));

    find_absent_ranks();
    find_broken_links();
    find_deadlocks();
    if (findings.empty()) find_slow_ranks();
    if (findings.empty()) find_likely_deadlocks();
  }

  std::vector<Finding> findings;
  bool premature = false;

 private:
  [[nodiscard]] Finding about(std::string_view cause, const Indexes& ranks) const {
    return {.cause = cause, .subjects = ranks, .predicate = predicate_of(graph_, ranks), .suspects = ranks};
  }

  [[nodiscard]] Indexes waiting_by_name_for(const Indexes& targets) const {
    Indexes waiters = stalled_;
    std::erase_if(waiters, [&](size_t index) {
      return std::ranges::none_of(graph_[index].waits,
                                  [&](const Wait& wait) { return contains(targets, wait.peer); });
    });
    return waiters;
  }

  // A sender that has finished leaves no deadlock, only its stray message.
  bool find_near_misses(const Indexes& finished) {
    const size_t before = findings.size();
    for (const size_t waiter : waiting_by_name_for(finished)) {
      if (auto found = near_miss(graph_, waiter)) findings.push_back(std::move(*found));
    }
    return findings.size() != before;
  }

  void find_absent_ranks() {
    if (const Indexes ranks = doing(graph_, Activity::kUnreachable); !ranks.empty()) {
      findings.push_back(about("unreachable", ranks));
      findings.back().details.emplace_back("The host is down, or the network to it is cut.");
      const Indexes unheard_of =
          graph_.all([](const Rank& rank) { return rank.is(Activity::kUnknown) && rank.address.empty(); });
      if (!unheard_of.empty()) {
        findings.back().suspects = with(ranks, unheard_of);
        findings.back().details.push_back(
            fmt::format("No rank that answers knows {}, which {} probably cut off too.",
                        say_.names(unheard_of), agreeing(unheard_of, "is", "are")));
      }
    }
    if (const Indexes ranks = doing(graph_, Activity::kStopped); !ranks.empty())
      findings.push_back(about("stopped", ranks));
    if (const Indexes ranks = doing(graph_, Activity::kSilent); !ranks.empty()) {
      findings.push_back(about("stopped", ranks));
      findings.back().doubt = "the host takes connections, and may only be overloaded.";
    }

    const Indexes gone = doing(graph_, Activity::kGone);
    const Indexes missed = common_to(gone, graph_.holding(with(waiting_by_name_for(gone), hopeless_)));
    if (missed.empty() || find_near_misses(missed)) return;
    findings.push_back(about("gone", missed));
    if (const std::string& loss = graph_[missed.front()].loss; !loss.empty()) {
      findings.back().details.push_back(fmt::format("A peer lost it: {}.", loss));
    } else if (graph_.layout().is_mpi()) {
      findings.back().details.emplace_back("It may have reached MPI_Finalize too early.");
    }
  }

  void find_broken_links() {
    for (const size_t index : stalled_) {
      const std::optional<size_t> sender = graph_[index].cut_from;
      if (!sender || !has_lasted({index})) continue;
      findings.push_back(
          {.cause = "network",
           .subjects = {index},
           .predicate = "waits " + say_.wait(graph_[index].waits.front()),
           .suspects = as_set({index, *sender}),
           .details = {fmt::format("What {} has sent it does not arrive: check the network between them.",
                                   say_.full_name(*sender))},
           .may_pass = true});
    }
  }

  void find_deadlocks() {
    for (const Indexes& knot : graph_.knots(hopeless_)) {
      // That is how a server looks between clients, which need not belong to its job.
      const bool serves = !graph_.layout().is_mpi() && std::ranges::all_of(knot, [&](size_t index) {
        return graph_[index].waits.front().peer == kAnyone && !near_miss(graph_, index);
      });
      if (serves) continue;
      if (shortest(graph_, knot) < kDeadlockSeconds) {
        premature = true;
        continue;
      }
      const bool truncated = std::ranges::any_of(knot, [&](size_t index) { return graph_[index].truncated; });
      for (Finding& found : explain_deadlock(graph_, knot)) {
        if (truncated && found.doubt.empty())
          found.doubt = "some ranks have more operations than they can show.";
        findings.push_back(std::move(found));
      }
    }
  }

  // Ranks that wait for each other now, and have older receives posted for a rank that might still send.
  void find_likely_deadlocks() {
    for (const Indexes& knot : graph_.knots(without(stalled_, hopeless_))) {
      if (!has_lasted(knot)) continue;
      for (Finding& found : explain_deadlock(graph_, knot)) {
        found.doubt = "they have other receives posted too, and may need only one of those.";
        found.may_pass = true;
        findings.push_back(std::move(found));
      }
    }
  }

  // The age of a wait includes the computing that went before it, so the looks themselves must be far apart.
  bool has_lasted(const Indexes& waiters) {
    const auto is_old = [&](size_t index) { return graph_[index].seconds >= kPatienceAmidProgressSeconds; };
    if (!moving_.empty() && std::ranges::none_of(waiters, is_old)) return false;
    premature |= !patience_over_;
    return patience_over_;
  }

  void find_slow_ranks() {
    const Indexes awaited = graph_.holding(stalled_);
    const auto keeping_others = [&](Activity activity) {
      const Indexes ranks = common_to(awaited, doing(graph_, activity));
      return !ranks.empty() && has_lasted(common_to(stalled_, graph_.held_by(ranks))) ? ranks : Indexes();
    };
    const auto add = [&](std::string_view cause, const Indexes& ranks, std::string doubt) -> Finding& {
      Finding& found = findings.emplace_back(about(cause, ranks));
      found.doubt = std::move(doubt);
      found.may_pass = true;
      return found;
    };

    for (const auto& [activity, cause] :
         {std::pair(Activity::kComputing, "computing"), {Activity::kSleeping, "sleeping"}}) {
      const Indexes ranks = keeping_others(activity);
      if (ranks.empty()) continue;
      Finding& found =
          add(cause, ranks, "that may be work that takes long. Ask again, or look with a debugger.");
      if (const double seconds = shortest(graph_, ranks); seconds >= kDeadlockSeconds)
        found.predicate += ", for " + duration(seconds);
      for (const size_t waiter : waiting_by_name_for(ranks)) {
        const std::optional<Finding> miss = near_miss(graph_, waiter);
        if (!miss) continue;
        found.details = {
            fmt::format("{} {}. If that is never sent:", capitalised(say_.name(waiter)), miss->predicate),
            "  " + miss->details.front()};
        break;
      }
    }
    if (const Indexes ranks = keeping_others(Activity::kIdle); !ranks.empty() && !find_near_misses(ranks)) {
      add("idle", ranks,
          graph_.layout().is_mpi()
              ? "that is how MPI_Finalize looks, but also a one-sided call or a wait that does not use Weft."
              : "it may wait for something that does not use Weft.");
    }
    if (const Indexes ranks = keeping_others(Activity::kUnknown); !ranks.empty()) {
      add("unknown", ranks, "the cause may lie there or further on. Run weft why on that host.")
          .suspects.clear();
    }
  }

  const WaitGraph& graph_;
  Wording say_;
  bool patience_over_;
  Indexes moving_;
  // The waiting ranks that no moving rank can help, and those of them that no living rank can.
  Indexes stalled_;
  Indexes hopeless_;
};

}  // namespace

Explanation::Explanation(const Survey& before, const Survey& now, double seconds_between, double patience)
    : graph(before, now, seconds_between) {
  Detective detective(graph, seconds_between >= patience);
  findings = std::move(detective.findings);
  premature = detective.premature && findings.empty();

  Indexes subjects;
  Indexes suspects;
  for (const Finding& found : findings) {
    subjects = with(subjects, found.subjects);
    suspects = with(suspects, found.suspects);
  }
  const Indexes waiters = without(graph.held_by(subjects), subjects);
  const Indexes mentioned =
      with(with(subjects, waiters), common_to(suspects, doing(graph, Activity::kUnknown)));
  held = groups_of(graph, waiters);
  others = groups_of(graph, without(graph.all([](const Rank& /*rank*/) { return true; }), mentioned));

  const auto works = [](const Rank& rank) {
    return rank.is(Activity::kMoving) || rank.is(Activity::kComputing);
  };
  const auto polls = [](const Rank& rank) { return rank.is(Activity::kWaiting) || rank.is(Activity::kIdle); };
  const bool at_rest =
      std::ranges::none_of(graph.ranks(), works) && std::ranges::any_of(graph.ranks(), polls);
  if (!std::ranges::all_of(findings, &Finding::may_pass)) {
    verdict = Verdict::kHung;
  } else if (!findings.empty() || at_rest) {
    verdict = Verdict::kWaiting;
  }
}

}  // namespace weft::tools::why
