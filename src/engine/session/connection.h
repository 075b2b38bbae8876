#pragma once

#include "engine/session/session_table.h"

namespace weft {

// Hears what becomes of a Connection.
class ConnectionObserver {
 public:
  virtual void on_connected(Bytes user_data) = 0;
  // It was rejected, with user data, or could not be made.
  virtual void on_not_connected(const Failure& cause, std::optional<Bytes> user_data) noexcept = 0;
  virtual void on_disconnected() noexcept = 0;

 protected:
  ~ConnectionObserver() = default;
};

// The one session of a connected endpoint (FI_EP_MSG). It is opened once, and never dialed again.
class Connection final : public SessionTable {
 public:
  Connection(const LocalEnd& local, ConnectionObserver& observer)
      : SessionTable(local), observer_(observer) {}

  // In both, `name` is how the peer is to know us.
  void connect(const Port& port, const Address& name, const Address& peer, Bytes user_data);
  // `link` brought `hello` to a passive endpoint.
  void accept(std::unique_ptr<Link> link, const wire::Hello& hello, const Address& name, Bytes user_data);
  void shut_down() noexcept;

  // Empty until connect() or accept().
  [[nodiscard]] Address peer_address() const { return peer_ ? peer_->address : Address(); }
  // There is only one source.
  PeerId source_id(fi_addr_t /*address*/) override { return kAnyPeer; }

 private:
  enum class State : uint8_t { kNone, kRequested, kEstablished, kOver };

  Session& open_session(fi_addr_t address) override;
  Session& request(std::unique_ptr<Link> link, const Address& name, const Address& peer);
  void on_hello(Session& session, const wire::Hello& hello, Bytes user_data) override;
  void on_gap(Session& /*session*/, const wire::Gap& /*gap*/) override {
    fail(FI_EPROTO, "it spoke of an earlier session");
  }
  Failure on_rejected(Bytes user_data) noexcept override;
  void on_ended(Session& session, const Failure& cause) noexcept override;
  void on_over(const Failure& cause, bool in_good_order) noexcept;

  ConnectionObserver& observer_;
  State state_ = State::kNone;
  Ref<KnownPeer> peer_;
};

}  // namespace weft
