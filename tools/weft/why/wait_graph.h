// Who waits for whom, from two looks at a job.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "weft/job/survey.h"
#include "weft/why/tag_layout.h"

namespace weft::tools::why {

// Indexes into WaitGraph::ranks(), in rising order.
using Indexes = std::vector<size_t>;

// What a receive from any source waits for.
constexpr size_t kAnyone = SIZE_MAX;

struct Wait {
  enum class Kind : uint8_t { kCollective, kSend, kReceive, kProbe, kTransfer };

  Kind kind = Kind::kReceive;
  size_t peer = kAnyone;
  Envelope envelope;
  uint64_t bytes = 0;
  double seconds = 0;
};

struct UnexpectedMessage {
  size_t sender = 0;
  Envelope envelope;
};

// One process, whether or not it has a rank.
struct Rank {
  enum class Activity : uint8_t {
    kMoving,     // Something about it changed between the looks.
    kWaiting,    // It polls, for `waits`.
    kIdle,       // It polls, with nothing posted.
    kComputing,  // It does not poll, and uses a processor.
    kSleeping,   // It does neither.
    kStopped,
    kSilent,
    kUnreachable,
    kGone,
    kUnknown,  // It could not be asked.
  };

  Activity activity = Activity::kUnknown;
  std::optional<uint32_t> number;
  // Both printable.
  std::string host;
  std::string address;
  pid_t pid = 0;
  // How long it has waited, or has not polled.
  double seconds = 0;
  // Those that hold it now. The first says best where it is.
  std::vector<Wait> waits;
  // Everyone that it has posted anything for, and perhaps kAnyone.
  Indexes awaited;
  std::vector<UnexpectedMessage> unexpected;
  // Its lists were too long to be shown whole.
  bool truncated = false;
  // Why its peers gave it up, if they did. Printable.
  std::string loss;
  // A rank that it waits for, and whose bytes do not reach it.
  std::optional<size_t> cut_from;

  [[nodiscard]] bool is(Activity what) const { return activity == what; }
  [[nodiscard]] bool in_collective() const {
    return !waits.empty() && waits.front().kind == Wait::Kind::kCollective;
  }
};

class WaitGraph {
 public:
  using Filter = std::function<bool(const Rank&)>;

  WaitGraph(const Survey& before, const Survey& now, double seconds_between);

  // Also those that the launcher counts or a peer names, and that did not answer.
  [[nodiscard]] std::span<const Rank> ranks() const { return ranks_; }
  const Rank& operator[](size_t index) const { return ranks_[index]; }
  [[nodiscard]] const TagLayout& layout() const { return layout_; }

  [[nodiscard]] Indexes all(const Filter& filter) const;

  // The ranks that a message from one of `sources` might set going, directly or through others.
  [[nodiscard]] Indexes helped_by(const Indexes& sources) const;
  // The ranks whose present waits lead to one of `targets`.
  [[nodiscard]] Indexes held_by(const Indexes& targets) const;
  // The ranks that the present waits of `waiters` lead to.
  [[nodiscard]] Indexes holding(const Indexes& waiters) const;

  // The sets within `among` in which everyone waits for everyone, and for nobody else.
  [[nodiscard]] std::vector<Indexes> knots(const Indexes& among) const;
  // Ranks of `among` each of which waits for the next by name, and the last for the first. Empty if none do.
  [[nodiscard]] std::vector<size_t> cycle(const Indexes& among) const;

 private:
  // For each rank, and lastly for kAnyone, which waits for all ranks.
  using Edges = std::vector<std::vector<size_t>>;

  TagLayout layout_;
  std::vector<Rank> ranks_;
  Edges waits_for_;
  Edges waited_for_by_;
  Edges awaited_by_;
};

inline bool contains(const Indexes& indexes, size_t index) {
  return std::binary_search(indexes.begin(), indexes.end(), index);
}

// Sorts them, and drops repeats.
Indexes as_set(std::vector<size_t> indexes);

}  // namespace weft::tools::why
