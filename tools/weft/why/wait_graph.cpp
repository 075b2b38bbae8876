#include "weft/why/wait_graph.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <map>

#include "weft/why/observation.h"

namespace weft::tools::why {
namespace {

using Adjacency = std::vector<std::vector<size_t>>;

// The ranks at the end of a path of one or more edges.
Indexes reachable(const Adjacency& edges, std::vector<size_t> frontier) {
  std::vector<bool> reached(edges.size());
  while (!frontier.empty()) {
    const size_t from = frontier.back();
    frontier.pop_back();
    for (const size_t to : edges[from]) {
      if (!reached[to]) frontier.push_back(to);
      reached[to] = true;
    }
  }
  Indexes ranks;
  for (size_t index = 0; index + 1 < edges.size(); ++index) {
    if (reached[index]) ranks.push_back(index);
  }
  return ranks;
}

// For each vertex, the number of its strongly connected component.
std::vector<size_t> components_of(const Adjacency& edges) {
  boost::adjacency_list<> graph(edges.size());
  for (size_t from = 0; from < edges.size(); ++from) {
    for (const size_t to : edges[from]) boost::add_edge(from, to, graph);
  }
  std::vector<size_t> components(edges.size());
  boost::strong_components(graph, components.data());
  return components;
}

}  // namespace

Indexes as_set(std::vector<size_t> indexes) {
  std::ranges::sort(indexes);
  indexes.erase(std::unique(indexes.begin(), indexes.end()), indexes.end());
  return indexes;
}

WaitGraph::WaitGraph(const Survey& before, const Survey& now, double seconds_between)
    : layout_(now),
      ranks_(observe(before, now, seconds_between, layout_)),
      waits_for_(ranks_.size() + 1),
      waited_for_by_(waits_for_.size()),
      awaited_by_(waits_for_.size()) {
  const size_t anyone = ranks_.size();
  for (size_t index = 0; index < ranks_.size(); ++index) {
    waits_for_[anyone].push_back(index);
    waited_for_by_[index].push_back(anyone);
    awaited_by_[index].push_back(anyone);
    // Its peer has done its part, so such a rank waits for the network alone.
    if (ranks_[index].cut_from) continue;
    for (const Wait& wait : ranks_[index].waits) {
      waits_for_[index].push_back(std::min(wait.peer, anyone));
      waited_for_by_[std::min(wait.peer, anyone)].push_back(index);
    }
    for (const size_t peer : ranks_[index].awaited) awaited_by_[std::min(peer, anyone)].push_back(index);
  }
}

Indexes WaitGraph::all(const Filter& filter) const {
  Indexes indexes;
  for (size_t index = 0; index < ranks_.size(); ++index) {
    if (filter(ranks_[index])) indexes.push_back(index);
  }
  return indexes;
}

Indexes WaitGraph::helped_by(const Indexes& sources) const { return reachable(awaited_by_, sources); }
Indexes WaitGraph::held_by(const Indexes& targets) const { return reachable(waited_for_by_, targets); }
Indexes WaitGraph::holding(const Indexes& waiters) const { return reachable(waits_for_, waiters); }

std::vector<Indexes> WaitGraph::knots(const Indexes& among) const {
  const std::vector<size_t> components = components_of(waits_for_);
  std::map<size_t, Indexes> closed;
  for (const size_t index : among) {
    if (!waits_for_[index].empty()) closed[components[index]].push_back(index);
  }
  for (size_t from = 0; from < waits_for_.size(); ++from) {
    for (const size_t to : waits_for_[from]) {
      if (components[from] != components[to]) closed.erase(components[from]);
    }
  }
  std::vector<Indexes> found;
  for (auto& [component, members] : closed) found.push_back(std::move(members));
  std::ranges::sort(found);
  return found;
}

std::vector<size_t> WaitGraph::cycle(const Indexes& among) const {
  // In positions within `among`.
  Adjacency edges(among.size());
  for (size_t from = 0; from < among.size(); ++from) {
    for (const size_t to : waits_for_[among[from]]) {
      if (contains(among, to)) edges[from].push_back(std::ranges::lower_bound(among, to) - among.begin());
    }
  }
  const std::vector<size_t> components = components_of(edges);
  for (size_t from = 0; from < among.size(); ++from)
    std::erase_if(edges[from], [&](size_t to) { return components[from] != components[to]; });

  size_t position = std::ranges::find_if_not(edges, &Indexes::empty) - edges.begin();
  if (position == edges.size()) return {};
  std::vector<size_t> path;
  for (std::vector<bool> visited(among.size()); !visited[position]; position = edges[position].front()) {
    visited[position] = true;
    path.push_back(among[position]);
  }
  return {std::ranges::find(path, among[position]), path.end()};
}

}  // namespace weft::tools::why
