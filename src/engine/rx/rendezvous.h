// The receiving side of data that travels apart from its request.
#pragma once

#include <optional>

#include "engine/rx/rx_context.h"

namespace weft {

class Session;

// Takes the chunks of one transfer into some memory, which it asks for anew each time.
class ChunkReceiver {
 public:
  explicit ChunkReceiver(size_t size) : size_(size) {}

  template <class Memory>
  [[nodiscard]] std::byte* place_for(const Memory& memory, size_t size) const {
    const MutableBytes run = memory.run(received_, size);
    return run.size() == size && size <= size_ - received_ ? run.data() : nullptr;
  }

  template <class Memory>
  void take(const Memory& memory, const wire::Chunk& chunk, Bytes payload) {
    if (chunk.placed > size_ - received_ || payload.size() > size_ - received_ - chunk.placed) {
      fail(FI_EPROTO, "it sent more than the {} bytes of a transfer", size_);
    }
    if (chunk.placed != 0 && !was_exposed_)
      fail(FI_EPROTO, "it claims to have written to memory that was not exposed");
    memory.write(received_ + chunk.placed, payload);
    received_ += chunk.placed + payload.size();
    if ((chunk.base.flags & wire::kLast) != 0 && exposure_) std::exchange(exposure_, nullptr)->on_filled();
  }

  // Exposes the first `size` bytes of `memory`, if the link can and it is worth it.
  template <class Memory>
  std::optional<Window> expose(Link& link, const Memory& memory, size_t size) {
    const MutableBytes run = memory.run(0, size);
    if (!exposure_ && size >= link.traits().direct_from && run.size() == size) exposure_ = link.expose(run);
    was_exposed_ = exposure_ != nullptr;
    return exposure_ ? std::optional(exposure_->window()) : std::nullopt;
  }
  void withdraw() noexcept { exposure_.reset(); }
  // Withdraws, and returns true, unless that could break the link.
  bool let_go(const Link& link) noexcept {
    if (exposure_ && link.traits().pushes_by_device) return false;
    withdraw();
    return true;
  }

  void require(size_t size) const {
    if (received_ < size)
      fail(FI_EPROTO, "it ended a transfer after {} of {} bytes", size_t{received_}, size);
  }

 private:
  size_t size_;
  size_t received_ : 63 = 0;
  bool was_exposed_ : 1 = false;
  std::unique_ptr<Exposure> exposure_;
};

// A message or a write whose kData frames are still to come.
class InboundTransfer : public Counting<InboundTransfer> {
 public:
  InboundTransfer(const InboundTransfer&) = delete;
  InboundTransfer& operator=(const InboundTransfer&) = delete;
  virtual ~InboundTransfer() = default;

  virtual std::byte* place_for(size_t size) = 0;
  virtual void take(const wire::Chunk& chunk, Bytes payload) = 0;
  // After the last chunk. Says what the sender is to be told.
  virtual wire::Refusal finish() = 0;
  // No more data will come. With no cause, its endpoint is closing and nobody is told.
  virtual void abandon(const Failure* cause) noexcept = 0;
  // As Session::let_go().
  virtual bool let_go(const CompletionSinks& /*sinks*/, const Failure& /*cause*/) noexcept { return true; }

 protected:
  InboundTransfer() = default;
};

class RendezvousReceive final : public InboundTransfer {
 public:
  RendezvousReceive(Session& session, RxContext& inbox, const Envelope& envelope,
                    const wire::BaseHeader& base);
  ~RendezvousReceive() override;

  // With no receive, the message is discarded.
  void match(Pooled<Receive> receive) noexcept;
  void set_waiting(Unexpected* message) { waiting_ = message; }

  std::byte* place_for(size_t size) override;
  void take(const wire::Chunk& chunk, Bytes payload) override;
  wire::Refusal finish() override;
  void abandon(const Failure* cause) noexcept override;
  bool let_go(const CompletionSinks& sinks, const Failure& cause) noexcept override;

  [[nodiscard]] RxContext& inbox() const { return inbox_; }
  [[nodiscard]] Peer& peer() const { return *peer_; }
  [[nodiscard]] const Envelope& envelope() const { return envelope_; }

 private:
  Buffer destination();
  void complete() noexcept;

  // Null once the data has come, or never will.
  Session* session_;
  RxContext& inbox_;
  Ref<Peer> peer_;
  Envelope envelope_;
  uint32_t id_;
  bool needs_fetch_;
  bool lost_ = false;
  ChunkReceiver landing_;
  Unexpected* waiting_ = nullptr;
  Pooled<Receive> receive_;
  // Holds the data if it began to come before the receive.
  HeapBytes bounce_;
};

// Listed with its endpoint, which withdraws exposed memory when a region closes.
class LongWrite final : public InboundTransfer, public Listed<> {
 public:
  // A refused write still has to be read to its end. `inbox` may be null then.
  LongWrite(Session& session, RxContext* inbox, const wire::Write& write, size_t size, const Grant& grant,
            wire::Refusal refusal);

  void withdraw_if_closed() noexcept;

  std::byte* place_for(size_t size) override;
  void take(const wire::Chunk& chunk, Bytes payload) override;
  wire::Refusal finish() override;
  void abandon(const Failure* /*cause*/) noexcept override { landing_.withdraw(); }

 private:
  const TargetMemory& destination();

  Session& session_;
  RxContext* inbox_;
  wire::Write write_;
  LastingGrant grant_;
  wire::Refusal refusal_;
  ChunkReceiver landing_;
};

}  // namespace weft
