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
      : from_(from), write_(write), grant_(grant), size_(grant.memory.size()), chunks_(size_) {}

  // `payload` is that of the write's first frame.
  void ask_for_data(Bytes payload) {
    handle_ = HandleCopy::offered_in(payload, from_.responder.link());
    handle_ ? from_.transfers.copy_soon(*this) : send_cts();
  }

  bool copy_by_handle() noexcept override {
    const Grant* grant = grant_.get();
    const HandleCopy::State state = grant != nullptr
                                        ? handle_->advance(from_.transfers.mappings, grant->memory, size_)
                                        : HandleCopy::State::kImpossible;
    if (state == HandleCopy::State::kUnderWay) return true;
    handle_.reset();
    Listed<InboundTransfer>::unlink();
    from_.responder.send_from_outside(
        [&] { state == HandleCopy::State::kCopied ? send_copied() : send_cts(); });
    return true;
  }

  std::byte* place_for(size_t size) override {
    const Grant* grant = grant_.get();
    return grant != nullptr ? chunks_.place_for(grant->memory, upload_, size) : nullptr;
  }

  void take(const wire::Chunk& chunk, Bytes payload) override {
    if (handle_) handle_->stop();
    if (const Grant* grant = grant_.get()) chunks_.take(grant->memory, upload_, chunk, payload);
  }

  Refusal finish() override {
    const Grant* grant = grant_.get();
    if (grant == nullptr) return Refusal::kRegionClosed;
    chunks_.require(grant->memory.size());
    if (const auto failure = upload_.finish()) return refuse_failed_copy(*from_.rx, *failure);
    report_written(from_, write_, *grant);
    return Refusal::kNone;
  }

  void abandon(const Failure* /*cause*/) noexcept override { withdraw(); }

  void on_regions_changed() noexcept override {
    if (grant_.get() == nullptr) withdraw();
  }

 private:
  void send_cts() {
    const Grant* grant = grant_.get();
    const auto window =
        grant != nullptr ? chunks_.expose(from_.responder.link(), grant->memory, size_) : std::nullopt;
    from_.responder.send(wire::encode(wire::cts(write_.base.id, size_, window)));
  }

  void send_copied() {
    chunks_.note_copied();
    from_.responder.send(wire::encode(wire::copied(write_.base.id, size_)));
  }

  // Neither the peer nor a device writes to the memory afterwards.
  void withdraw() noexcept {
    chunks_.withdraw();
    upload_.stop();
    if (handle_) handle_->stop();
  }

  Inbound& from_;
  wire::Write write_;
  LastingGrant grant_;
  size_t size_;
  ChunkReceiver chunks_;
  Upload upload_;
  // Null unless the peer has offered device memory, and we have yet to answer.
  std::unique_ptr<HandleCopy> handle_;
};

void begin_long_write(Inbound& from, RegionGate& gate, const wire::Write& write, const Admission& admission,
                      Bytes payload) {
  if (!admission.granted()) return from.transfers.refuse(write.base, admission.refusal);
  const Ref<LongWrite> transfer = new LongWrite(from, write, admission.grant);
  gate.watch(*transfer);
  from.transfers.add(write.base.id, transfer);
  if ((write.base.flags & wire::kAwaitsCts) != 0) transfer->ask_for_data(payload);
}

}  // namespace

void serve_write(Inbound& from, RegionGate& gate, Bytes header, Bytes payload) {
  const auto decoded = wire::decode_rma<wire::Write>(header);
  const wire::Write& write = decoded.request;
  const Admission admission(from, gate, decoded, FI_REMOTE_WRITE);
  if ((write.base.flags & (wire::kUnsolicited | wire::kAwaitsCts)) != 0)
    return begin_long_write(from, gate, write, admission, payload);

  if (payload.size() != admission.size)
    fail(FI_EPROTO, "it wrote {} bytes to segments of {}", payload.size(), admission.size);
  const Refusal refusal = admission.granted()
                              ? try_copy(*from.rx, [&] { admission.grant.memory.write(0, payload); })
                              : admission.refusal;
  if (refusal == Refusal::kNone) report_written(from, write, admission.grant);
  from.responder.acknowledge_or_refuse(refusal, write.base.flags);
}

}  // namespace weft
