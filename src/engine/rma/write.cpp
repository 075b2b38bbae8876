#include "engine/rma/write.h"

#include "engine/transfer/chunk_receiver.h"

namespace weft {
namespace {

using wire::Refusal;

void report_written(Inbound& from, const wire::Write& write, const Grant& grant) {
  count_access(*from.rx, kWrites, grant);
  report_remote_data(from, FI_RMA, write.base, write.data, grant);
}

// If a region closes in mid-transfer, the rest of the data is dropped and the write is refused at its end.
class LongWrite final : public InboundTransfer, public RegionGate::Watcher {
 public:
  LongWrite(Inbound& from, const wire::Write& write, const Grant& grant)
      : from_(from), write_(write), grant_(grant), chunks_(grant.memory.size()) {}

  void send_cts(const TargetMemory& memory) {
    const auto window = chunks_.expose(from_.responder.link(), memory, memory.size());
    from_.responder.send(wire::encode(wire::cts(write_.base.id, memory.size(), window)));
  }

  std::byte* place_for(size_t size) override {
    const Grant* grant = grant_.get();
    return grant != nullptr ? chunks_.place_for(grant->memory, size) : nullptr;
  }

  void take(const wire::Chunk& chunk, Bytes payload) override {
    if (const Grant* grant = grant_.get()) chunks_.take(grant->memory, chunk, payload);
  }

  Refusal finish() override {
    const Grant* grant = grant_.get();
    if (grant == nullptr) return Refusal::kRegionClosed;
    chunks_.require(grant->memory.size());
    report_written(from_, write_, *grant);
    return Refusal::kNone;
  }

  void abandon(const Failure* /*cause*/) noexcept override { chunks_.withdraw(); }

  void on_regions_changed() noexcept override {
    if (grant_.get() == nullptr) chunks_.withdraw();
  }

 private:
  Inbound& from_;
  wire::Write write_;
  LastingGrant grant_;
  ChunkReceiver chunks_;
};

void begin_long_write(Inbound& from, RegionGate& gate, const wire::Write& write, const Admission& admission) {
  if (!admission.granted()) return from.transfers.refuse(write.base, admission.refusal);
  const Ref<LongWrite> transfer = new LongWrite(from, write, admission.grant);
  gate.watch(*transfer);
  from.transfers.add(write.base.id, transfer);
  if ((write.base.flags & wire::kAwaitsCts) != 0) transfer->send_cts(admission.grant.memory);
}

}  // namespace

void serve_write(Inbound& from, RegionGate& gate, Bytes header, Bytes payload) {
  const auto decoded = wire::decode_rma<wire::Write>(header);
  const wire::Write& write = decoded.request;
  const Admission admission(from, gate, decoded, FI_REMOTE_WRITE);
  if ((write.base.flags & (wire::kPushed | wire::kAwaitsCts)) != 0)
    return begin_long_write(from, gate, write, admission);

  if (payload.size() != admission.size)
    fail(FI_EPROTO, "it wrote {} bytes to segments of {}", payload.size(), admission.size);
  if (admission.granted()) {
    admission.grant.memory.write(0, payload);
    report_written(from, write, admission.grant);
  }
  from.responder.acknowledge_or_refuse(admission.refusal, write.base.flags);
}

}  // namespace weft
