#include "transport/traffic.h"

#include <atomic>

namespace weft {
namespace {

constinit std::array<Traffic, 4> totals{{{"shm"}, {"tcp"}, {"udp"}, {"verbs"}}};

}  // namespace

std::array<Traffic, 4> past_traffic() {
  std::array<Traffic, 4> copy;
  for (size_t i = 0; i < copy.size(); ++i) {
    copy[i] = {totals[i].transport, std::atomic_ref(totals[i].sent), std::atomic_ref(totals[i].received)};
  }
  return copy;
}

void add_past_traffic(std::string_view transport, uint64_t sent, uint64_t received) noexcept {
  for (Traffic& total : totals) {
    if (total.transport != transport) continue;
    std::atomic_ref(total.sent) += sent;
    std::atomic_ref(total.received) += received;
  }
}

}  // namespace weft
