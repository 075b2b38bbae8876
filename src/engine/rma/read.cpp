#include "engine/rma/read.h"

namespace weft {
namespace {

class LongRead final : public Responder::LongAnswer {
 public:
  LongRead(const RxContext& rx, LentRegions& lent, const Grant& grant, std::optional<Window> window)
      : rx_(rx), lent_(lent), grant_(grant), chunks_(grant.memory.size(), window) {}

  bool pump(Link& link, Allowance& allowance) override {
    const Grant* grant = grant_.get();
    if (grant == nullptr)
      return link.send(wire::encode(wire::result(wire::Refusal::kRegionClosed)), {}, false);
    Loan* const loan = chunks_.lends_source(link) ? &lent_.lend(*grant) : nullptr;
    if (!chunks_.pump(link, grant->memory, wire::Kind::kResult, 0, wire::kNoFlags, allowance, loan))
      return false;
    count_access(rx_, kReads, *grant);
    return true;
  }

 private:
  const RxContext& rx_;
  LentRegions& lent_;
  LastingGrant grant_;
  ChunkSender chunks_;
};

}  // namespace

void serve_read(Inbound& from, RegionGate& gate, SharedRegions& shared, LentRegions& lent, Bytes header) {
  const auto read = wire::decode_rma<wire::Read>(header);
  const Admission admission(from, gate, read, FI_REMOTE_READ);
  if (!admission.granted()) return from.responder.acknowledge_or_refuse(admission.refusal);
  const Grant& grant = admission.grant;
  shared.share(from, grant);

  if (admission.size > kGuaranteedPayload) {
    // A counter must not move while a device may still be reading.
    const auto window = is_counted(*from.rx, kReads, grant) ? std::nullopt : wire::window_of(read.request);
    return from.responder.answer(std::make_unique<LongRead>(*from.rx, lent, grant, window));
  }
  std::array<std::byte, kGuaranteedPayload> scratch;
  from.responder.answer(wire::result(), grant.memory.gather(scratch));
  count_access(*from.rx, kReads, grant);
}

}  // namespace weft
