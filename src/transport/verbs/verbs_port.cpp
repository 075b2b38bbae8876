#include "transport/verbs/verbs_port.h"

#include <cassert>

#include "transport/verbs/verbs_link.h"

namespace weft::verbs {

VerbsPort::VerbsPort(Poller& poller, const Address& address, Hub::Sharing sharing)
    : Task(poller),
      hubs_(std::make_shared<Hubs>(sharing)),
      id_(channel_.bind(address)),
      address_(local_address(id_.get())) {
  set_descriptor(channel_.take_descriptor());
  // A host that cannot pin even the first packets is better told now than at the first message.
  if (hubs_->shared() && id_->verbs != nullptr)
    hubs_->with_room(poller, id_->verbs->device)->receive_packets().grow();
}

void VerbsPort::listen() {
  // A backlog of 0 stands for the most that the kernel allows.
  if (!listening_ && library().rdma_listen_(id_.get(), 0) != 0)
    fail_errno("cannot listen for RDMA connections");
  listening_ = true;
}

void VerbsPort::accept_with(Acceptor& acceptor) {
  acceptor_ = &acceptor;
  watch(Readiness::kReadable, Readiness::kReadable);
}

void VerbsPort::accept_waiting() noexcept {
  try {
    if (acceptor_ != nullptr) on_ready(Readiness::kReadable);
  } catch (const std::exception&) {
    on_failure(Failure::current());
  }
}

bool VerbsPort::on_ready(Readiness /*events*/) {
  while (auto event = channel_.next()) {
    if (event->request) {
      answer(std::move(*event));
    } else {
      kLog.warn(FI_LOG_EP_CTRL, "the listener got {}", library().rdma_event_str_(event->type));
    }
  }
  return true;
}

void VerbsPort::answer(ConnectionEvent request) noexcept {
  try {
    auto link = std::make_unique<VerbsLink>(poller(), hubs_);
    link->accept_request(std::move(request));
    acceptor_->on_link(std::move(link));
  } catch (const std::exception&) {
    on_failure(Failure::current());
  }
}

void VerbsPort::on_failure(const Failure& failure) noexcept {
  kLog.warn(FI_LOG_EP_CTRL, "a connection was refused: {}", failure.what());
}

std::unique_ptr<Link> VerbsPort::dial(Poller& poller, const Address& peer, Clock::duration grace) const {
  if (!peer.is_ip()) fail(FI_EHOSTUNREACH, "verbs reaches only IP addresses");
  assert((!hubs_->shared() || &poller == &own_poller()) && "links that share a hub share its poller");
  const bool pinned = id_->verbs != nullptr && address_.family() == peer.family();
  return std::make_unique<VerbsLink>(poller, hubs_, pinned ? address_.with_port(0) : Address(), peer, grace);
}

}  // namespace weft::verbs
