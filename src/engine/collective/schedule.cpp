#include "engine/collective/schedule.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "engine/collective/tree.h"

namespace weft::collective {
namespace {

// From here on an array is split among the members, which saves bytes at the price of twice the steps.
constexpr size_t kLargeArray = size_t{32} * 1024;
// From here on a member's part goes straight to its destination instead of sharing a message with others.
constexpr size_t kLargePart = 1024;
// Direct all-to-all exchanges in flight at once.
constexpr uint32_t kExchangeWindow = 32;

// An array cut into one part per member; the first few take the elements that are left over.
class Parts {
 public:
  Parts(Extent whole, size_t element_size, uint32_t members)
      : whole_(whole),
        element_size_(element_size),
        each_(whole.size / element_size / members),
        left_over_(whole.size / element_size % members) {}

  [[nodiscard]] Extent of(Tree::Branch run) const {
    return {whole_.store, whole_.offset + start(run.first), start(run.end) - start(run.first)};
  }
  [[nodiscard]] Extent of(uint32_t member) const { return of({member, member + 1}); }

 private:
  [[nodiscard]] size_t start(size_t member) const {
    return (member * each_ + std::min(member, left_over_)) * element_size_;
  }

  Extent whole_;
  size_t element_size_;
  size_t each_;
  size_t left_over_;
};

class Planner {
 public:
  Planner(const Shape& shape, Schedule& schedule)
      : shape_(shape),
        schedule_(schedule),
        members_(shape.members),
        rank_(shape.rank),
        size_(shape.count * shape.element_size),
        input_{Store::kInput, 0, shape.input_size()},
        output_{Store::kOutput, 0, shape.output_size()} {}

  void plan() {
    switch (shape_.operation) {
      case FI_BARRIER: return barrier();
      case FI_BROADCAST: return broadcast();
      case FI_ALLTOALL: return size_ >= kLargePart || members_ <= 3 ? exchange_directly() : exchange_packed();
      case FI_ALLREDUCE: return size_ >= kLargeArray ? allreduce_by_parts() : allreduce_by_doubling();
      case FI_ALLGATHER: copy(parts(output_).of(rank_), input_); return spread_parts(parts(output_));
      case FI_REDUCE_SCATTER: return copy(output_, reduce_parts(scratch(size_)).of(rank_));
      case FI_REDUCE: return size_ >= kLargeArray && members_ > 2 ? reduce_by_parts() : reduce_up_tree();
      case FI_SCATTER: return scatter();
      case FI_GATHER: return gather();
    }
  }

 private:
  // In each round, news of a member's arrival travels twice as far.
  void barrier() {
    for (uint32_t distance = 1; distance < members_; distance *= 2) {
      receive(behind(distance), {});
      send(ahead(distance), {});
      wait();
    }
  }

  void broadcast() {
    const Tree tree = halving_tree();
    const Extent array = is_root() ? input_ : output_;
    if (size_ >= kLargeArray && members_ > 2) {
      pass_down(tree, [&](Tree::Branch run) { return parts(array).of(run); });
      spread_parts(parts(array), shape_.root);
    } else {
      pass_down(tree, [&](Tree::Branch) { return array; });
    }
  }

  void scatter() {
    const Tree tree = tree_for_parts();
    const auto share = shares(tree, is_root() ? input_ : output_);
    pass_down(tree, share);
    copy(output_, share({rank_, rank_ + 1}));
  }

  void gather() {
    const Tree tree = tree_for_parts();
    const auto share = shares(tree, is_root() ? output_ : input_);
    copy(share({rank_, rank_ + 1}), input_);
    pass_up(tree, share);
  }

  void reduce_up_tree() {
    const Tree tree = halving_tree();
    const Extent total = is_root() ? output_ : tree.children.empty() ? input_ : scratch(size_);
    const Extent inbox = scratch(tree.children.empty() ? 0 : size_);
    copy(total, input_);
    for (auto child = tree.children.rbegin(); child != tree.children.rend(); ++child) {
      receive(child->first, inbox);
      wait();
      reduce(total, inbox);
    }
    if (tree.parent) send(*tree.parent, total);
    wait();
  }

  void reduce_by_parts() {
    const Parts totals = reduce_parts(is_root() ? output_ : scratch(size_));
    pass_up(halving_tree(), [&](Tree::Branch run) { return totals.of(run); });
  }

  void allreduce_by_parts() { spread_parts(reduce_parts(output_)); }

  // Members beyond the largest power of two hand their arrays to a partner and wait for the result.
  void allreduce_by_doubling() {
    const uint32_t core = std::bit_floor(members_);
    if (rank_ >= core) {
      receive(rank_ - core, output_);
      send(rank_ - core, input_);
      return wait();
    }
    Extent total = output_;
    Extent inbox = scratch(size_);
    copy(total, input_);
    const bool has_partner = rank_ + core < members_;
    if (has_partner) {
      receive(rank_ + core, inbox);
      wait();
      reduce(total, inbox);
    }
    for (uint32_t bit = 1; bit < core; bit *= 2) {
      receive(rank_ ^ bit, inbox);
      send(rank_ ^ bit, total);
      wait();
      // Both put the lower rank's operand first, so that all end with the same bits even where NaN or the
      // sign of zero makes the order matter.
      if ((rank_ & bit) != 0) std::swap(total, inbox);
      reduce(total, inbox);
    }
    copy(output_, total);
    if (has_partner) send(rank_ + core, output_);
    wait();
  }

  // Leaves the reduction of this member's part in `work`. A member answers for the parts of a run of ranks
  // that starts with its own, and in each round passes the far half to the first member of that half. For
  // any number of members, that sends each foreign part once in a logarithmic number of rounds.
  Parts reduce_parts(Extent work) {
    const Parts totals = parts(work);
    const Parts inputs = parts(input_);
    uint32_t kept = (members_ + 1) / 2;
    const uint32_t arriving = members_ - kept;

    // The first round reads the input where it lies and receives into place.
    for_runs(rank_, arriving, [&](auto run) { receive(behind(kept), totals.of(run)); });
    for_runs(ahead(kept), arriving, [&](auto run) { send(ahead(kept), inputs.of(run)); });
    if (arriving < kept) copy(totals.of(ahead(arriving)), inputs.of(ahead(arriving)));
    wait();
    for_runs(rank_, arriving, [&](auto run) { reduce(totals.of(run), inputs.of(run)); });

    // The second round brings the most parts, and no part is larger than the first.
    const Extent inbox = scratch(kept / 2 * totals.of(0).size);
    while (kept > 1) {
      const uint32_t given = kept / 2;
      kept -= given;
      size_t used = 0;
      const auto slot = [&](Tree::Branch run) { return take(inbox, used, totals.of(run).size); };
      for_runs(rank_, given, [&](auto run) { receive(behind(kept), slot(run)); });
      for_runs(ahead(kept), given, [&](auto run) { send(ahead(kept), totals.of(run)); });
      wait();
      used = 0;
      for_runs(rank_, given, [&](auto run) { reduce(totals.of(run), slot(run)); });
    }
    return totals;
  }

  // Gives everyone each member's part, by the rounds of reduce_parts() in reverse. One member may be
  // `complete` already.
  void spread_parts(const Parts& array, std::optional<uint32_t> complete = {}) {
    uint32_t held = 1;
    for (int rounds_left = static_cast<int>(std::bit_width(members_ - 1)); rounds_left-- > 0;) {
      const uint32_t gained = ((members_ - 1) >> rounds_left) + 1 - held;
      if (rank_ != complete) {
        for_runs(ahead(held), gained, [&](auto run) { receive(ahead(held), array.of(run)); });
      }
      if (behind(held) != complete) {
        for_runs(rank_, gained, [&](auto run) { send(behind(held), array.of(run)); });
      }
      wait();
      held += gained;
    }
  }

  void exchange_directly() {
    copy(parts(output_).of(rank_), parts(input_).of(rank_));
    for (uint32_t distance = 1; distance < members_; ++distance) {
      receive(behind(distance), parts(output_).of(behind(distance)));
      send(ahead(distance), parts(input_).of(ahead(distance)));
      if (distance % kExchangeWindow == 0) wait();
    }
    wait();
  }

  // A part makes one hop for each bit of the distance that it has to go, in one message with all the others
  // that make that hop. On the way it rests in the output, where the last part of its distance will stay.
  void exchange_packed() {
    const Extent outbox = scratch(members_ / 2 * size_);
    const Extent inbox = scratch(outbox.size);
    const auto resting_place = [&](uint32_t distance) { return parts(output_).of(behind(distance)); };
    copy(resting_place(0), parts(input_).of(rank_));
    for (uint32_t hop = 1; hop < members_; hop *= 2) {
      size_t used = 0;
      for (uint32_t distance = hop; distance < members_; distance = (distance + 1) | hop) {
        const bool has_moved = distance % hop != 0;
        copy(take(outbox, used, size_),
             has_moved ? resting_place(distance) : parts(input_).of(ahead(distance)));
      }
      receive(behind(hop), {inbox.store, inbox.offset, used});
      send(ahead(hop), {outbox.store, outbox.offset, used});
      wait();
      used = 0;
      for (uint32_t distance = hop; distance < members_; distance = (distance + 1) | hop) {
        copy(resting_place(distance), take(inbox, used, size_));
      }
    }
  }

  template <class Share>
  void pass_down(const Tree& tree, Share share) {
    if (tree.parent) receive(*tree.parent, share(tree.own));
    wait();
    for (const Tree::Branch& child : tree.children) send(child.first, share(child));
    wait();
  }

  template <class Share>
  void pass_up(const Tree& tree, Share share) {
    for (const Tree::Branch& child : tree.children) receive(child.first, share(child));
    wait();
    if (tree.parent) send(*tree.parent, share(tree.own));
    wait();
  }

  // Where a member keeps the equal parts of its subtree.
  struct Shares {
    Extent operator()(Tree::Branch run) const {
      return {store.store, store.offset + (run.first - first) * size, (run.end - run.first) * size};
    }
    Extent store;
    uint32_t first;
    size_t size;
  };

  // The root and the leaves use the program's buffer; those in between need room of their own.
  Shares shares(const Tree& tree, Extent buffer) {
    const bool forwards = tree.parent && !tree.children.empty();
    return {forwards ? scratch((tree.own.end - tree.own.first) * size_) : buffer, tree.own.first, size_};
  }

  // Visits `length` ranks from `first` on: as one run, or as two if they wrap around.
  template <class Visit>
  void for_runs(uint32_t first, uint32_t length, Visit visit) const {
    if (length != 0) visit(Tree::Branch{first, std::min(first + length, members_)});
    if (first + length > members_) visit(Tree::Branch{0, first + length - members_});
  }

  [[nodiscard]] bool is_root() const { return rank_ == shape_.root; }
  [[nodiscard]] uint32_t ahead(uint32_t distance) const { return (rank_ + distance) % members_; }
  [[nodiscard]] uint32_t behind(uint32_t distance) const { return ahead(members_ - distance); }
  [[nodiscard]] Parts parts(Extent whole) const { return {whole, shape_.element_size, members_}; }
  [[nodiscard]] Tree halving_tree() const { return Tree::halving(members_, shape_.root, rank_); }
  [[nodiscard]] Tree tree_for_parts() const {
    return size_ >= kLargePart ? Tree::star(members_, shape_.root, rank_) : halving_tree();
  }

  static Extent take(Extent from, size_t& used, size_t size) {
    return {from.store, from.offset + std::exchange(used, used + size), size};
  }
  Extent scratch(size_t size) { return take({Store::kScratch}, schedule_.scratch_size, size); }

  void send(uint32_t peer, Extent from) { start({Action::Kind::kSend, peer, {}, from}); }
  void receive(uint32_t peer, Extent to) { start({Action::Kind::kReceive, peer, to, {}}); }
  void start(const Action& message) {
    schedule_.actions.push_back(message);
    unfinished_ = true;
  }
  void wait() {
    if (std::exchange(unfinished_, false)) schedule_.actions.push_back({Action::Kind::kWait});
  }
  void reduce(Extent to, Extent from) {
    if (to.size != 0) schedule_.actions.push_back({Action::Kind::kReduce, 0, to, from});
  }
  void copy(Extent to, Extent from) {
    const bool in_place = to.store == from.store && to.offset == from.offset;
    if (to.size != 0 && !in_place) schedule_.actions.push_back({Action::Kind::kCopy, 0, to, from});
  }

  const Shape& shape_;
  Schedule& schedule_;
  const uint32_t members_;
  const uint32_t rank_;
  const size_t size_;
  const Extent input_;
  const Extent output_;
  bool unfinished_ = false;
};

}  // namespace

size_t Shape::input_size() const {
  const size_t size = count * element_size;
  switch (operation) {
    case FI_BARRIER: return 0;
    case FI_BROADCAST: return rank == root ? size : 0;
    case FI_SCATTER: return rank == root ? members * size : 0;
    case FI_ALLTOALL: return members * size;
    default: return size;
  }
}

size_t Shape::output_size() const {
  const size_t size = count * element_size;
  switch (operation) {
    case FI_BARRIER: return 0;
    case FI_BROADCAST: return rank == root ? 0 : size;
    case FI_REDUCE: return rank == root ? size : 0;
    case FI_GATHER: return rank == root ? members * size : 0;
    case FI_ALLTOALL:
    case FI_ALLGATHER: return members * size;
    case FI_REDUCE_SCATTER: return Parts({.size = size}, element_size, members).of(rank).size;
    default: return size;
  }
}

void plan(const Shape& shape, Schedule& schedule) {
  schedule.actions.clear();
  schedule.scratch_size = 0;
  Planner(shape, schedule).plan();
}

}  // namespace weft::collective
