// What a process must have to spare before it takes on another peer, and how it says that it has not.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "base/event/poller.h"
#include "base/failure.h"
#include "base/os/descriptor.h"

namespace weft {

// Throws unless the links that exist would still find memory for their messages.
void require_spare_memory();

// The new link's socket, and a Headroom.
inline constexpr size_t kDescriptorsToAccept = 3;
// How many more the process could open, counting no further than `most`.
size_t count_spare_descriptors(Poller& poller, size_t most) noexcept;

// Held while a new link takes its socket, so that it cannot take the last of anything. A peer that waits
// loses nothing, but one whose link fails half-way may.
class Headroom {
 public:
  // Throws if descriptors or memory are short. `any` is any open descriptor.
  explicit Headroom(int any);

 private:
  // For the link's shared memory, the log's file and `weft inspect`.
  std::array<Descriptor, kDescriptorsToAccept - 1> descriptors_;
};

// A connection could not be taken, and will be tried again. Logs one line for each spell of a shortage.
void note_connections_wait(const Failure& cause) noexcept;
// What connections to any endpoint of this process have waited for in the last two seconds.
std::vector<std::string_view> what_connections_wait_for();

}  // namespace weft
