// Admits only peers that know the secret in an endpoint's name, or hold its authorisation key.
// docs/security.md says what each protects.
#pragma once

#include <memory>

#include "base/net/address.h"
#include "transport/link.h"

namespace weft {

// Starts the header of each frame of the handshake, and of no other frame.
inline constexpr std::byte kGuardMark{0xFE};

// What a link demands and presents. Either part may be absent.
struct Credentials {
  [[nodiscard]] bool empty() const { return key.empty() && secret == Address::Secret{}; }

  // The authorisation key, which both ends must prove.
  Bytes key;
  // The secret in the acceptor's name, which the dialer must present.
  Address::Secret secret{};
};

// Wraps a new link, one that has no user yet. The result has no room and delivers nothing until the peer has
// shown its credentials; if it cannot, the link ends with FI_EKEYREJECTED. A dialer without a key waits for
// no answer. An acceptor with a key waits no longer than `patience`, which is the greeting limit unless
// given, except for a process of its own user.
std::unique_ptr<Link> guard_link(std::unique_ptr<Link> link, const Credentials& credentials, bool dialed);
std::unique_ptr<Link> guard_link(std::unique_ptr<Link> link, const Credentials& credentials, bool dialed,
                                 Clock::duration patience);

// What it means when the user of a link receives a header that starts with kGuardMark.
Failure explain_guard_frame(Bytes header);

}  // namespace weft
