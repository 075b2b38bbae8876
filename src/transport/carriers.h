#pragma once

namespace weft {

// The transports that a provider may use.
struct Carriers {
  bool shm = false;
  bool tcp = false;
  bool udp = false;
  bool verbs = false;
};

}  // namespace weft
