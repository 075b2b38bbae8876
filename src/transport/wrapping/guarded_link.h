// Admits only peers that hold an authorisation key. docs/security.md says what that protects.
#pragma once

#include <memory>

#include "transport/link.h"

namespace weft {

// Starts the header of each frame of the handshake, and of no other frame.
inline constexpr std::byte kGuardMark{0xFE};

// Wraps a new link, one that has no user yet. The result has no room and delivers nothing until the peer has
// proved that it knows `key`; if it cannot, the link ends with FI_EKEYREJECTED. An accepted link waits for
// the proof no longer than `patience`, which is the greeting limit unless given.
std::unique_ptr<Link> guard_link(std::unique_ptr<Link> link, Bytes key, bool dialed);
std::unique_ptr<Link> guard_link(std::unique_ptr<Link> link, Bytes key, bool dialed,
                                 Clock::duration patience);

}  // namespace weft
