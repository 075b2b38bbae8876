#pragma once

#include "base/event/poller.h"

namespace weft::resume {

// Shares descriptors among the sessions of a port, when there are fewer than sessions. Those that wait for
// one are served in order, at the expense of those whose connections were used least recently.
class Rationing {
 public:
  class Claimant : public Listed<Rationing> {
   public:
    // Changes with every frame of the user's, in either direction.
    [[nodiscard]] virtual uint64_t frames() const = 0;
    // Whether it has nothing to send, and nothing that is unacknowledged.
    [[nodiscard]] virtual bool settled() const = 0;
    [[nodiscard]] virtual bool can_park() const = 0;
    // Gives its connection up, unless that has no room to say so.
    virtual bool park() noexcept = 0;
    // It is the first that waits, and a descriptor may be free.
    virtual void on_turn() noexcept = 0;

   protected:
    ~Claimant() = default;

   private:
    friend class Rationing;

    uint64_t frames_seen_ = 0;
    Clock::time_point used_at_;
  };

  // Throws unless `claimant`, or a new session if that is null, may take a descriptor to dial.
  void require_turn(const Claimant* claimant, Poller& poller);

  // It has found no descriptor, and will try again.
  void wait(Claimant& claimant) noexcept;
  void on_connected(Claimant& claimant) noexcept;
  // For one that is connected. It need only be called now and then.
  void note_use(Claimant& claimant) noexcept;
  // It neither has a descriptor nor waits for one.
  void leave(Claimant& claimant) noexcept;

  void on_accepted() noexcept;
  // Parks some sessions for the sake of a connection that waits to be accepted.
  void make_room_to_accept(Poller& poller) noexcept;

 private:
  [[nodiscard]] bool may_dial(Poller& poller) const;
  void make_room() noexcept;
  size_t park_some(size_t most, bool only_quiet) noexcept;

  // Least recently used first.
  List<Claimant, Rationing> connected_;
  List<Claimant, Rationing> waiting_;
  bool accepted_last_ = false;
  Clock::time_point asked_at_;
  // Since when room has been asked for in vain.
  Clock::time_point refused_since_;
};

}  // namespace weft::resume
