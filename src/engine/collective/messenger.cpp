#include "engine/collective/messenger.h"

#include "engine/rx/match_queue.h"

namespace weft::collective {

Messenger::Messenger(PeerTable& peers, Initiator& initiator)
    : peers_(peers), initiator_(initiator), tx_(peers.local().log, SIZE_MAX) {
  peers.on_greeted = [this] { send_notices(); };
  peers.on_refused = [this](const KnownPeer& partner) { on_refused(partner); };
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

void Messenger::queue_notice(PeerId partner, const Send& notice, bool may_not_have_started) {
  notices_[partner].push_back({eager_header(notice, false), may_not_have_started});
  unprobed_.insert(partner);
}

void Messenger::probe_partners() noexcept {
  for (const PeerId id : std::exchange(unprobed_, {})) {
    KnownPeer* partner = local().directory.find(id);
    try {
      if (partner != nullptr && notices_.contains(id)) peers_.probe(*partner);
    } catch (const std::exception&) {
      local().log.info(FI_LOG_EP_DATA, "cannot check on a member of a group: {}", Failure::current().what());
    }
  }
}

void Messenger::on_refused(const KnownPeer& partner) noexcept {
  unprobed_.erase(partner.id);
  const auto entry = notices_.find(partner.id);
  if (entry == notices_.end()) return;
  const bool has_started = partner.incarnation != 0;
  std::erase_if(entry->second,
                [&](const Notice& notice) { return has_started || !notice.may_not_have_started; });
  if (entry->second.empty()) notices_.erase(entry);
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
    for (const Notice& notice : entry.second) (*session)->send_control(wire::encode(notice.header));
    return true;
  });
}

}  // namespace weft::collective
