// Both processes copy a large payload at the same time, in one of three ways:
//
//   through the bulk area, with ordinary stores   always         suits processors that share a cache
//   the same with stores that bypass the caches   from 4 KiB     suits processors that share none
//   cross-memory attach, half by each process     over 256 KiB   suits buffers that are cold or unchanged
//
// No system call says which caches two processors share, least of all in a virtual machine that is moved
// about. So the sender times the ways now and then. BulkCopier chooses between the first two, and PushChooser
// between the bulk area and the third.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "transport/thresholds.h"

namespace weft::shm {

// Chooses between the usual way to do some work and an alternative. A trial takes `kLeg` turns in a row by
// each way, and compares the best of each. While recent trials disagree, the next follows after
// `kPauseInDoubt` turns.
template <int kLeg, int kPauseInDoubt>
class Chooser {
 public:
  [[nodiscard]] bool in_trial() const { return until_verdict_ <= 2 * kLeg; }
  [[nodiscard]] bool picks_alternative() const {
    return in_trial() ? until_verdict_ <= kLeg : votes_ > kMostVotes / 2;
  }

  // One of these ends each turn: the second, if it was in a trial.
  void pass() { --until_verdict_; }
  void report(float cost) {
    float& least = least_cost_[picks_alternative()];
    least = until_verdict_ % kLeg == 0 ? cost : std::min(least, cost);
    if (--until_verdict_ != 0) return;
    votes_ = std::clamp(votes_ + (least_cost_[1] < least_cost_[0] ? 1 : -1), 0, kMostVotes);
    until_verdict_ = 2 * kLeg + (votes_ == 0 || votes_ == kMostVotes ? kPauseWhenSure : kPauseInDoubt);
  }

 private:
  // So that one trial which an interrupt spoils changes nothing.
  static constexpr int kMostVotes = 3;
  // A turn by the wrong way can cost as much as seven by the right one.
  static constexpr int kPauseWhenSure = 256;

  std::array<float, 2> least_cost_{};
  uint16_t until_verdict_ = 2 * kLeg + kPauseInDoubt;
  // For the alternative.
  uint8_t votes_ = 1;
};

// A chooser for each doubling of the size of a copy, since the ways differ in their fixed cost too.
template <class OneChooser, size_t kShortest, size_t kLongest>
class ChoosersBySize {
 public:
  // One copy.
  class Turn {
   public:
    Turn() = default;
    Turn(OneChooser& chooser, size_t size) : chooser_(&chooser), size_(size) {}

    [[nodiscard]] bool picks_alternative() const { return chooser_->picks_alternative(); }
    [[nodiscard]] bool is_timed() const { return chooser_->in_trial(); }
    // One of these ends it: the second, if it is timed.
    void pass() const { chooser_->pass(); }
    void report(std::chrono::duration<float> time) const {
      chooser_->report(time.count() / static_cast<float>(size_));
    }

   private:
    OneChooser* chooser_ = nullptr;
    size_t size_ = 0;
  };

  // A shorter copy always goes the usual way.
  static bool has_choice(size_t size) { return size >= kShortest; }
  Turn turn_for(size_t size) { return {choosers_[std::bit_width(size / kShortest) - 1], size}; }

 private:
  std::array<OneChooser, std::bit_width(kLongest / kShortest)> choosers_;
};

// Chooses between the bulk area and cross-memory attach for each push, and times it until its last byte has
// left.
class PushChooser {
 public:
  // Begins a push, and abandons the one before if that has not ended.
  bool picks_direct(size_t size) {
    left_for_ring_ = 0;
    if (!Choosers::has_choice(size)) return false;
    turn_ = choosers_.turn_for(size);
    start_ = Clock::now();
    if (turn_.picks_alternative()) return true;
    left_for_ring_ = size;
    return false;
  }

  void on_sent_directly() { end_turn(); }
  void on_sent_by_ring(size_t bytes) {
    if (left_for_ring_ == 0) return;
    // The last frame may be too short for the bulk area, and is then not reported.
    const size_t left = left_for_ring_ - std::min(bytes, left_for_ring_);
    left_for_ring_ = left < kShmTraits.max_payload ? 0 : left;
    if (left_for_ring_ == 0) end_turn();
  }

 private:
  // A trial takes three turns each way, since the first finds the caches as the other way left them.
  using Choosers = ChoosersBySize<Chooser<3, 0>, 256 * kKiB, kShmTraits.max_push>;

  void end_turn() { turn_.is_timed() ? turn_.report(Clock::now() - start_) : turn_.pass(); }

  Choosers choosers_;
  Choosers::Turn turn_;
  Clock::time_point start_;
  size_t left_for_ring_ = 0;
};

}  // namespace weft::shm
