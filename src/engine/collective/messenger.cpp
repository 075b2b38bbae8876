#include "engine/collective/messenger.h"

#include "engine/rx/match_queue.h"

namespace weft::collective {

Messenger::Messenger(PeerTable& peers, Initiator& initiator)
    : peers_(peers), initiator_(initiator), tx_(peers.local().log, SIZE_MAX) {
  peers.on_greeted = [this] { send_notices(); };
}

void Messenger::receive(fi_addr_t source, uint64_t tag, const Buffer& buffer, const OpContext& op_context) {
  MatchQueue& queue = *local().rx->queue;
  const KnownPeer& peer = local().directory.route(source);
  const Selector selector{.source = peer.id, .tag = tag};
  // Only a session can bring news of a death.
  if (peer.sessions().empty() && !queue.has_message(Space::kCollective, selector)) peers_.session_to(source);
  queue.post(Space::kCollective, selector, buffer, op_context);
}

void Messenger::drop_receives(const Observer& observer) noexcept {
  if (MatchQueue* queue = local().rx->queue) queue->drop_receives(Space::kCollective, observer);
}

void Messenger::queue_notice(PeerId partner, const Send& notice) {
  notices_[partner].push_back(eager_header(notice, false));
}

void Messenger::decline(PeerId partner, uint64_t tag) {
  local().rx->queue->post(Space::kCollective, {.source = partner, .tag = tag}, Buffer(),
                          {.flags = kInternal});
}

void Messenger::send_notices() noexcept {
  std::erase_if(notices_, [&](const auto& entry) {
    const KnownPeer* partner = local().directory.find(entry.first);
    if (partner == nullptr) return false;
    const auto session = std::ranges::find_if(partner->sessions(), [](const Session* candidate) {
      return candidate->state() == Session::State::kOpen && candidate->leads_to(0);
    });
    if (session == partner->sessions().end()) return false;
    for (const wire::Eager& notice : entry.second) (*session)->send_control(wire::encode(notice));
    return true;
  });
}

}  // namespace weft::collective
