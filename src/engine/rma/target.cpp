#include "engine/rma/target.h"

#include "engine/atomic/arithmetic.h"
#include "engine/endpoint/endpoint.h"

namespace weft {
namespace {

using wire::Refusal;

struct Admission {
  RxContext* inbox;
  Refusal refusal;
  // Of all segments, admitted or not.
  size_t size = 0;
  Grant grant;
};

// Every segment is checked before any is touched.
template <class Header>
[[gnu::always_inline]] inline void admit(Endpoint& endpoint, const Header& request, Bytes header,
                                         uint64_t access, Admission& admission) {
  const size_t count = request.base.detail;
  if (count > limits::kPieces || header.size() != sizeof request + count * sizeof(wire::Segment))
    wire::fail_header(header);
  admission.inbox = endpoint.inbox(request.base.context);
  admission.refusal = admission.inbox == nullptr ? Refusal::kNoSuchContext : Refusal::kNone;
  for (size_t i = 0; i < count; ++i) {
    const auto segment = load<wire::Segment>(header.data() + sizeof request + i * sizeof(wire::Segment));
    if (segment.size > limits::kMessageSize - admission.size)
      fail(FI_EPROTO, "its segments are longer than any transfer");
    admission.size += segment.size;
    // An access of no bytes is how programs send remote data alone, often with no key at all.
    if (admission.refusal != Refusal::kNone) continue;
    const Refusal refusal = endpoint.regions().admit(segment, access, admission.grant);
    if (segment.size != 0) admission.refusal = refusal;
  }
}

void count(RxContext& inbox, Counted counted, const Grant& grant) noexcept {
  if (Counter* counter = inbox.sinks.counters[counted]) counter->on_success(nullptr, grant.memory.size());
  grant.count(counted, grant.memory.size());
}

bool is_counted(const RxContext& inbox, const Grant& grant) {
  return inbox.sinks.counters[kReads] != nullptr ||
         std::any_of(grant.regions.begin(), grant.regions.end(),
                     [](const Region* region) { return region->counters[kReads] != nullptr; });
}

// An element that straddles two pieces of a region cannot be updated atomically.
bool holds_whole_elements(const TargetMemory& memory, size_t element) {
  bool whole = true;
  memory.visit(0, memory.size(), [&](MutableBytes run) { whole &= (run.size() & (element - 1)) == 0; });
  return whole;
}

}  // namespace

void report_written(RxContext& inbox, Peer& peer, uint32_t kind, const wire::BaseHeader& base, uint64_t data,
                    const Grant& grant) {
  // A program that spins on the memory or on a counter from another thread must see the data first.
  std::atomic_thread_fence(std::memory_order_release);
  count(inbox, kWrites, grant);
  if ((base.flags & wire::kHasData) != 0) inbox.report_remote_data(peer, kind, data, grant);
}

void report_read(RxContext& inbox, const Grant& grant) noexcept { count(inbox, kReads, grant); }

void serve_write(Session& session, Bytes header, Bytes payload) {
  const auto write = wire::parse<wire::Write>(header);
  Admission admission;
  admit(session.endpoint(), write, header, FI_REMOTE_WRITE, admission);
  const auto& [inbox, refusal, size, grant] = admission;

  if ((write.base.flags & (wire::kPushed | wire::kAwaitsCts)) != 0) {
    const Ref<LongWrite> arrival = new LongWrite(session, inbox, write, size, grant, refusal);
    session.endpoint().track(*arrival);
    return session.expect(write.base.id, arrival);
  }
  if (payload.size() != size) fail(FI_EPROTO, "it wrote {} bytes to segments of {}", payload.size(), size);
  if (refusal == Refusal::kNone) {
    grant.memory.write(0, payload);
    report_written(*inbox, session.peer(), FI_RMA, write.base, write.data, grant);
  }
  session.answer(refusal, write.base.flags);
}

void serve_read(Session& session, Bytes header) {
  const auto read = wire::parse<wire::Read>(header);
  Admission admission;
  admit(session.endpoint(), read, header, FI_REMOTE_READ, admission);
  const auto& [inbox, refusal, size, grant] = admission;
  if (refusal != Refusal::kNone) return session.answer(refusal);

  if (size > kGuaranteedPayload) {
    // A counter must not move while a device may still be reading.
    const bool direct = (read.base.flags & wire::kDirect) != 0 && !is_counted(*inbox, grant);
    return session.replies().answer_read(session.link(), *inbox, grant,
                                         direct ? std::optional(read.window) : std::nullopt);
  }
  std::array<std::byte, kGuaranteedPayload> gathered;
  if (!grant.memory.contiguous()) grant.memory.read(std::span(gathered).first(size));
  session.replies().answer(session.link(), refusal,
                           bytes_at(grant.memory.contiguous() ? grant.memory.data() : gathered.data(), size));
  report_read(*inbox, grant);
}

bool try_plain_atomic(const wire::Atomic& atomic, std::byte* target, Bytes operand) noexcept {
  constexpr auto kPlain = arithmetic::Form::kPlain;
  if (atomic.form != static_cast<uint16_t>(kPlain) ||
      !arithmetic::supported(kPlain, atomic.op, atomic.datatype))
    return false;
  const size_t element = arithmetic::element_size(atomic.datatype);
  if (operand.size() > limits::kAtomicSize || (operand.size() & (element - 1)) != 0) return false;
  arithmetic::apply(atomic.op, atomic.datatype, target, operand.data(), nullptr, nullptr,
                    operand.size() >> std::countr_zero(element));
  return true;
}

void serve_atomic(Session& session, Bytes header, Bytes payload) {
  using arithmetic::Form;
  const auto atomic = wire::parse<wire::Atomic>(header);
  const auto form = static_cast<Form>(atomic.form);
  if (atomic.form > static_cast<uint16_t>(Form::kCompare) ||
      !arithmetic::supported(form, atomic.op, atomic.datatype)) {
    fail(FI_EPROTO, "it asked for atomic operation {} on type {}", atomic.op, atomic.datatype);
  }
  const bool writes = atomic.op != FI_ATOMIC_READ;
  const bool fetches = form != Form::kPlain;
  Admission admission;
  admit(session.endpoint(), atomic, header, (writes ? FI_REMOTE_WRITE : 0) | (fetches ? FI_REMOTE_READ : 0),
        admission);
  auto& [inbox, refusal, size, grant] = admission;

  const size_t element = arithmetic::element_size(atomic.datatype);
  const size_t arrays = form == Form::kCompare ? 2 : writes ? 1 : 0;
  if (size > limits::kAtomicSize || payload.size() != arrays * size) {
    fail(FI_EPROTO, "it sent {} bytes for an atomic operation on {}", payload.size(), size);
  }
  if (refusal == Refusal::kNone && !holds_whole_elements(grant.memory, element))
    refusal = Refusal::kOutOfRange;
  if (refusal != Refusal::kNone) return session.answer(refusal);

  std::array<std::byte, limits::kAtomicSize> previous;
  size_t offset = 0;
  grant.memory.visit(0, size, [&](MutableBytes run) {
    arithmetic::apply(atomic.op, atomic.datatype, run.data(), writes ? payload.data() + offset : nullptr,
                      arrays == 2 ? payload.data() + admission.size + offset : nullptr,
                      fetches ? previous.data() + offset : nullptr, run.size() >> std::countr_zero(element));
    offset += run.size();
  });

  if (!fetches) {
    report_written(*inbox, session.peer(), FI_ATOMIC, atomic.base, atomic.data, grant);
    return session.answer(refusal, atomic.base.flags);
  }
  session.replies().answer(session.link(), refusal, Bytes(previous).first(size));
  report_read(*inbox, grant);
  if ((atomic.base.flags & wire::kHasData) != 0)
    inbox->report_remote_data(session.peer(), FI_ATOMIC, atomic.data, grant);
}

}  // namespace weft
