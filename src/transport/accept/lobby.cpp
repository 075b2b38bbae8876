#include "transport/accept/lobby.h"

#include <rdma/fi_errno.h>

#include "base/config/settings.h"

namespace weft {
namespace {

bool is_stranger(const Link& link) { return !link.ended() && !link.peer_identified(); }

}  // namespace

std::unique_ptr<Link> Lobby::enter(std::unique_ptr<Link> link) noexcept {
  link->entered_lobby_at_ = Clock::now();
  links_.push_back(*link);
  return link;
}

bool Lobby::make_room() noexcept { return count_strangers() < kCapacity || dismiss_oldest(); }

void Lobby::clear_out() noexcept {
  while (!links_.empty() && dismiss_oldest()) {
  }
}

size_t Lobby::count_strangers() noexcept {
  links_.remove_if([](const Link& link) { return !is_stranger(link); });
  return links_.size();
}

bool Lobby::dismiss_oldest() noexcept {
  Link& oldest = links_.front();
  if (is_stranger(oldest)) {
    if (Clock::now() - oldest.entered_lobby_at_ < settings().greeting_limit / 10) return false;
    // It may be this process that was held up.
    oldest.receive();
  }
  if (is_stranger(oldest))
    oldest.dismiss(
        {FI_ETIMEDOUT, "the peer had not identified itself, and newer connections needed its place"});
  if (is_stranger(oldest)) return false;
  oldest.Listed<InLobby>::unlink();
  return true;
}

}  // namespace weft
