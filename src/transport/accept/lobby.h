#pragma once

#include <memory>

#include "transport/link.h"

namespace weft {

// The links that a port has accepted and whose peers have not identified themselves. Each holds a descriptor,
// so their number is bounded. A stranger is dismissed to make room only after a tenth of the greeting limit,
// so a crowd of real peers is slowed down and not turned away.
class Lobby {
 public:
  static constexpr size_t kCapacity = 128;

  // Returns whether another link may enter.
  bool make_room() noexcept;
  // Dismisses every stranger that has had its time, because descriptors or memory have run out.
  void clear_out() noexcept;
  // Returns `link`, which leaves by itself.
  std::unique_ptr<Link> enter(std::unique_ptr<Link> link) noexcept;

 private:
  size_t count_strangers() noexcept;
  // Returns whether it has left.
  bool dismiss_oldest() noexcept;

  // Oldest first.
  List<Link, InLobby> links_;
};

}  // namespace weft
