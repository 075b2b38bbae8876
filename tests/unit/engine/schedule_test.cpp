#include "engine/collective/schedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <map>
#include <span>

namespace weft::collective {
namespace {

// A wide element makes an array large with few values to check: each element is modelled by one number.
constexpr size_t kNarrow = 8;
constexpr size_t kWide = size_t{64} * 1024;

using Values = std::vector<uint64_t>;

uint64_t datum(size_t rank, size_t index) {
  return std::rotl((rank * 7919 + index + 1) * 0x9E3779B97F4A7C15, 23);
}

// Runs every member's schedule. A message moves only when both ends have started it, like a large one, so a
// schedule that counts on buffering deadlocks here.
class Rehearsal {
 public:
  struct WorkerMember {
    Schedule schedule;
    std::array<Values, 3> stores;
    size_t next = 0;
    size_t unfinished = 0;
    std::vector<const Action*> started;
    // The longest chain of messages that led here, and what it will be after the next wait.
    size_t steps = 0;
    size_t steps_after_wait = 0;
    size_t bytes_sent = 0;
    size_t messages_sent = 0;
    std::vector<bool> heard_from;
  };

  explicit Rehearsal(Shape shape) : element_size_(shape.element_size), members_(shape.members) {
    for (shape.rank = 0; shape.rank < shape.members; ++shape.rank) {
      WorkerMember& member = members_[shape.rank];
      plan(shape, member.schedule);
      member.stores = {Values(shape.input_size() / element_size_),
                       Values(shape.output_size() / element_size_),
                       Values(member.schedule.scratch_size / element_size_)};
      for (size_t i = 0; i < member.stores[0].size(); ++i) member.stores[0][i] = datum(shape.rank, i);
      member.heard_from.resize(shape.members);
      member.heard_from[shape.rank] = true;
    }
    for (bool moved = true; std::exchange(moved, false);) {
      for (uint32_t rank = 0; rank < shape.members; ++rank) {
        while (advance(rank)) moved = true;
      }
    }
    for (const WorkerMember& member : members_) {
      EXPECT_EQ(member.next, member.schedule.actions.size()) << "deadlock";
      EXPECT_TRUE(member.started.empty()) << "no wait at the end";
    }
  }

  [[nodiscard]] const std::vector<WorkerMember>& members() const { return members_; }
  [[nodiscard]] size_t most(size_t WorkerMember::*figure) const {
    return std::ranges::max(members_, {}, figure).*figure;
  }

 private:
  struct Session {
    std::deque<Extent> sends, receives;
  };

  std::span<uint64_t> at(WorkerMember& member, Extent extent) const {
    Values& store = member.stores.at(static_cast<size_t>(extent.store));
    if (extent.offset + extent.size > store.size() * element_size_) throw std::out_of_range("extent");
    return {store.data() + extent.offset / element_size_, extent.size / element_size_};
  }

  static bool overlap(Extent left, Extent right) {
    return left.store == right.store &&
           std::max(left.offset, right.offset) < std::min(left.offset + left.size, right.offset + right.size);
  }

  static void check_hazards(const WorkerMember& member, const Action& action) {
    bool hazard = action.to.store == Store::kInput || overlap(action.to, action.from);
    for (const Action* other : member.started) {
      hazard |=
          overlap(action.to, other->to) || overlap(action.to, other->from) || overlap(action.from, other->to);
    }
    EXPECT_FALSE(hazard) << "action " << member.next;
  }

  bool advance(uint32_t rank) {
    WorkerMember& member = members_[rank];
    if (member.next == member.schedule.actions.size()) return false;
    const Action& action = member.schedule.actions[member.next];
    check_hazards(member, action);
    if (action.kind == Action::Kind::kWait) {
      if (member.unfinished != 0) return false;
      member.started.clear();
      member.steps = member.steps_after_wait;
    } else if (action.kind == Action::Kind::kSend || action.kind == Action::Kind::kReceive) {
      start_message(rank, action);
    } else {
      EXPECT_EQ(action.to.size, action.from.size);
      const auto to = at(member, action.to), from = at(member, action.from);
      for (size_t i = 0; i < to.size(); ++i)
        to[i] = from[i] + (action.kind == Action::Kind::kCopy ? 0 : to[i]);
    }
    ++member.next;
    return true;
  }

  void start_message(uint32_t rank, const Action& action) {
    ++members_[rank].unfinished;
    members_[rank].started.push_back(&action);
    const bool sending = action.kind == Action::Kind::kSend;
    const auto ends = sending ? std::pair(rank, action.peer) : std::pair(action.peer, rank);
    Session& session = sessions_[ends];
    sending ? session.sends.push_back(action.from) : session.receives.push_back(action.to);
    if (session.sends.empty() || session.receives.empty()) return;

    WorkerMember& sender = members_.at(ends.first);
    WorkerMember& receiver = members_.at(ends.second);
    ASSERT_EQ(session.sends.front().size, session.receives.front().size);
    std::ranges::copy(at(sender, session.sends.front()), at(receiver, session.receives.front()).begin());
    sender.bytes_sent += session.sends.front().size;
    ++sender.messages_sent;
    receiver.steps_after_wait = std::max(receiver.steps_after_wait, sender.steps + 1);
    for (size_t i = 0; i < members_.size(); ++i) {
      if (sender.heard_from[i]) receiver.heard_from[i] = true;
    }
    --sender.unfinished;
    --receiver.unfinished;
    session.sends.pop_front();
    session.receives.pop_front();
  }

  size_t element_size_;
  std::vector<WorkerMember> members_;
  std::map<std::pair<uint32_t, uint32_t>, Session> sessions_;
};

// Every member's output, one after another.
Values expected_outputs(const Shape& shape) {
  const size_t count = shape.count, members = shape.members;
  Values outputs;
  const auto append = [&](size_t size, auto value) {
    for (size_t i = 0; i < size; ++i) outputs.push_back(value(i));
  };
  const auto sum = [&](size_t i) {
    uint64_t total = 0;
    for (size_t rank = 0; rank < members; ++rank) total += datum(rank, i % count);
    return total;
  };
  const auto gathered = [&](size_t i) { return datum(i / count % members, i % count); };
  switch (shape.operation) {
    case FI_BARRIER: break;
    case FI_BROADCAST:
      append((members - 1) * count, [&](size_t i) { return datum(shape.root, i % count); });
      break;
    case FI_SCATTER: append(members * count, [&](size_t i) { return datum(shape.root, i); }); break;
    case FI_GATHER: append(members * count, gathered); break;
    case FI_ALLGATHER: append(members * members * count, gathered); break;
    case FI_ALLREDUCE: append(members * count, sum); break;
    case FI_REDUCE:
    case FI_REDUCE_SCATTER: append(count, sum); break;
    case FI_ALLTOALL:
      append(members * members * count,
             [&](size_t i) { return datum(i / count % members, i / count / members * count + i % count); });
  }
  return outputs;
}

constexpr std::array<uint32_t, 18> kGroupSizes{1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 24, 33, 47};

size_t log2_up(uint32_t members) { return std::bit_width(members - 1); }

class ScheduleTest : public testing::TestWithParam<fi_collective_op> {};

TEST_P(ScheduleTest, GivesEveryMemberItsResult) {
  for (const uint32_t members : kGroupSizes) {
    for (const size_t element_size : {kNarrow, kWide}) {
      for (const size_t count : {0U, 1U, 3U, members + 2}) {
        const auto root = static_cast<uint32_t>(count * 5 / 2 % members);
        SCOPED_TRACE(testing::Message() << members << " members, " << count << " x " << element_size);
        const Shape shape{GetParam(), members, 0, root, count, element_size};
        const Rehearsal rehearsal(shape);
        Values outputs;
        for (const auto& member : rehearsal.members()) {
          outputs.insert(outputs.end(), member.stores[1].begin(), member.stores[1].end());
        }
        ASSERT_EQ(outputs, expected_outputs(shape));
      }
    }
  }
}

TEST_P(ScheduleTest, TakesLogarithmicStepsWhenSmall) {
  for (const uint32_t members : kGroupSizes) {
    const Rehearsal rehearsal({GetParam(), members, 0, members / 3, 1, kNarrow});
    EXPECT_LE(rehearsal.most(&Rehearsal::WorkerMember::steps), log2_up(members) + 1) << members;
    EXPECT_LE(rehearsal.most(&Rehearsal::WorkerMember::messages_sent), 2 * log2_up(members)) << members;
  }
}

INSTANTIATE_TEST_SUITE_P(Collective, ScheduleTest,
                         testing::Values(FI_BARRIER, FI_BROADCAST, FI_ALLTOALL, FI_ALLREDUCE, FI_ALLGATHER,
                                         FI_REDUCE_SCATTER, FI_REDUCE, FI_SCATTER, FI_GATHER));

TEST(Schedule, EveryRootWorks) {
  for (const fi_collective_op operation : {FI_REDUCE, FI_GATHER}) {
    for (uint32_t members = 1; members <= 11; ++members) {
      for (uint32_t root = 0; root < members; ++root) {
        const Shape shape{operation, members, 0, root, 2, kNarrow};
        EXPECT_EQ(Rehearsal(shape).members()[root].stores[1], expected_outputs(shape));
      }
    }
  }
}

TEST(Schedule, NobodyLeavesABarrierBeforeAllHaveEntered) {
  for (const uint32_t members : kGroupSizes) {
    const Rehearsal rehearsal({FI_BARRIER, members});
    for (const auto& member : rehearsal.members()) EXPECT_EQ(member.heard_from, std::vector(members, true));
  }
}

TEST(Schedule, NoMemberSendsALargeArrayMoreThanTwice) {
  for (const uint32_t members : kGroupSizes) {
    for (const fi_collective_op operation : {FI_ALLREDUCE, FI_BROADCAST, FI_REDUCE}) {
      const Rehearsal rehearsal({operation, members, 0, 0, members, kWide});
      EXPECT_LE(rehearsal.most(&Rehearsal::WorkerMember::bytes_sent), 2 * (members - 1) * kWide) << members;
      EXPECT_LE(rehearsal.most(&Rehearsal::WorkerMember::steps), 2 * log2_up(members)) << members;
    }
  }
}

}  // namespace
}  // namespace weft::collective
