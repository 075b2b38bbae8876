#include "engine/endpoint/endpoint.h"

namespace weft {
namespace {

std::unique_ptr<SessionTable> make_sessions(const LocalEnd& local, ConnectionObserver* observer) {
  if (observer != nullptr) return std::make_unique<Connection>(local, *observer);
  return std::make_unique<PeerTable>(local);
}

}  // namespace

Endpoint::Endpoint(const Options& options, RegionTable& region_table, const Log& log)
    : rx(options.budget, log),
      regions(region_table, options.regions),
      sessions_(make_sessions({options.incarnation, options.lane, options.grace,
                               options.receives ? &rx : nullptr, regions, directory, ledger, log},
                              options.connection)),
      initiator(*sessions_) {
  rx.resolver = sessions_.get();
}

Endpoint::~Endpoint() {
  sessions_->close();
  if (rx.queue != nullptr) rx.queue->detach(rx);
}

void Endpoint::close_rx() noexcept {
  sessions_->close_context(rx);
  if (rx.queue->shared) return;
  const Failure closed(FI_ECANCELED, "its context was closed");
  for (const Space space : {Space::kPlain, Space::kTagged}) rx.queue->fail_receives(space, kAnyPeer, closed);
}

}  // namespace weft
