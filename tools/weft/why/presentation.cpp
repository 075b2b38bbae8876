#include "weft/why/presentation.h"

#include <fmt/core.h>

#include "base/log/outline.h"
#include "weft/why/wording.h"

namespace weft::tools::why {
namespace {

constexpr size_t kMostGroups = 3;
constexpr size_t kMostCauses = 2;

class Text {
 public:
  explicit Text(const Explanation& explanation) : explanation_(explanation), say_(explanation.graph) {}

  std::string write() && {
    if (explanation_.findings.empty()) {
      line(explanation_.verdict == Verdict::kRunning
               ? "No sign of a hang."
               : "Nothing is moving, but Weft sees no rank that is to blame.");
    }
    write_groups(explanation_.held, "");
    write_findings();
    write_groups(explanation_.others, explanation_.findings.empty() ? "" : "Besides, ");
    const WaitGraph& graph = explanation_.graph;
    const auto is_idle = [](const Rank& rank) { return rank.is(Rank::Activity::kIdle); };
    if (graph.layout().is_mpi() && std::ranges::all_of(graph.ranks(), is_idle))
      line(
          "They may wait on a path that does not use Weft's tagged messages; weft run chooses one that "
          "does.");
    return std::move(text_);
  }

 private:
  void line(const std::string& sentence) { text_ += capitalised(sentence) + '\n'; }

  void write_groups(std::span<const Group> groups, std::string_view lead) {
    const size_t shown = groups.size() > kMostGroups + 1 ? kMostGroups : groups.size();
    for (const Group& group : groups.first(shown)) {
      const std::string time = group.seconds != 0 ? ", for " + duration(group.seconds) : "";
      if (group.ranks.size() == 1) {
        line(fmt::format("{}{} {}{}.", lead, say_.name(group.ranks[0]), group.predicate, time));
      } else {
        line(fmt::format("{}{} {}{}: {}.", lead, say_.count(group.ranks.size()), group.predicate, time,
                         say_.names(group.ranks)));
      }
    }
    Indexes rest;
    for (const Group& group : groups.subspan(shown))
      rest.insert(rest.end(), group.ranks.begin(), group.ranks.end());
    if (!rest.empty()) line(fmt::format("{} do other things; --json lists them.", say_.count(rest.size())));
  }

  // One example stands for all the findings with its cause.
  void write_findings() {
    std::vector<std::string_view> causes;
    for (const Finding& found : explanation_.findings) {
      if (std::ranges::find(causes, found.cause) != causes.end()) continue;
      causes.push_back(found.cause);
      if (causes.size() <= kMostCauses) write_finding(found);
      Indexes alike;
      for (const Finding& other : explanation_.findings) {
        if (other.cause == found.cause && (&other != &found || causes.size() > kMostCauses))
          alike.insert(alike.end(), other.subjects.begin(), other.subjects.end());
      }
      if (alike.empty()) continue;
      const std::string names = say_.full_names(as_set(alike));
      line(causes.size() <= kMostCauses ? fmt::format("The same goes for {}.", names)
                                        : fmt::format("Also {}: {}.", found.cause, names));
    }
  }

  void write_finding(const Finding& found) {
    const Indexes waiters = explanation_.graph.held_by(found.subjects);
    size_t held = 0;
    size_t held_here = 0;
    for (const Group& group : explanation_.held) {
      held += group.ranks.size();
      held_here += std::ranges::count_if(group.ranks, [&](size_t index) { return contains(waiters, index); });
    }
    const std::string subjects = say_.full_names(found.subjects);
    const char end = !found.details.empty() && found.details[0].starts_with(' ') ? ':' : '.';
    if (held_here == 0) {
      line(fmt::format("{} {}{}", subjects, found.predicate, end));
    } else {
      const std::string_view who = held_here < held ? "Some wait" : held == 1 ? "It waits" : "They wait";
      line(fmt::format("{} for {}, which {}{}", who, subjects, found.predicate, end));
    }
    for (const std::string& detail : found.details) line(detail);
    if (!found.doubt.empty()) line("Unsure: " + found.doubt);
  }

  const Explanation& explanation_;
  Wording say_;
  std::string text_;
};

std::string_view name_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::kRunning: return "running";
    case Verdict::kWaiting: return "waiting";
    case Verdict::kHung: break;
  }
  return "hung";
}

void write_ranks(Outline& json, std::string_view name, const WaitGraph& graph, const Indexes& indexes) {
  json.begin_list(name);
  for (const size_t index : indexes) {
    const Rank& rank = graph[index];
    json.begin_item({});
    if (rank.number) json.fields({{"rank", *rank.number}});
    if (!rank.host.empty()) json.fields({{"host", rank.host}});
    if (rank.pid != 0) json.fields({{"pid", rank.pid}});
    if (!rank.address.empty()) json.fields({{"address", rank.address}});
    json.end();
  }
  json.end();
}

void write_groups(Outline& json, std::string_view name, const WaitGraph& graph,
                  std::span<const Group> groups) {
  json.begin_list(name);
  for (const Group& group : groups) {
    json.begin_item({{"doing", group.predicate}});
    if (group.seconds != 0) json.fields({{"seconds", group.seconds}});
    write_ranks(json, "ranks", graph, group.ranks);
    json.end();
  }
  json.end();
}

}  // namespace

std::string as_text(const Explanation& explanation) { return Text(explanation).write(); }

std::string as_json(const Explanation& explanation) {
  const WaitGraph& graph = explanation.graph;
  Outline json(Outline::Format::kJson);
  json.fields({{"verdict", name_of(explanation.verdict)}, {"text", as_text(explanation)}});
  if (graph.layout().is_mpi()) json.fields({{"mpi", graph.layout().mpi()}});
  json.begin_list("findings");
  for (const Finding& found : explanation.findings) {
    std::string text =
        capitalised(fmt::format("{} {}.", Wording(graph).full_names(found.subjects), found.predicate));
    for (const std::string& detail : found.details) text += '\n' + detail;
    json.begin_item({{"cause", found.cause}, {"text", text}, {"sure", found.doubt.empty()}});
    if (!found.doubt.empty()) json.fields({{"doubt", found.doubt}});
    write_ranks(json, "suspects", graph, found.suspects);
    json.end();
  }
  json.end();
  write_groups(json, "held", graph, explanation.held);
  write_groups(json, "others", graph, explanation.others);
  return std::move(json).finish();
}

}  // namespace weft::tools::why
