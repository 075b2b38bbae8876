// The target's side of RMA and atomics: each request is checked, applied, counted and answered, in the
// order of its link.
#pragma once

#include "engine/rx/rx_context.h"

namespace weft {

class Session;

void serve_write(Session& session, Bytes header, Bytes payload);
void serve_read(Session& session, Bytes header);
void serve_atomic(Session& session, Bytes header, Bytes payload);
// Applies it to memory that it has been admitted to. False if it fetches or is wrong, which serve_atomic()
// sees to.
bool try_plain_atomic(const wire::Atomic& atomic, std::byte* target, Bytes operand) noexcept;

// `kind` is FI_RMA or FI_ATOMIC.
void report_written(RxContext& inbox, Peer& peer, uint32_t kind, const wire::BaseHeader& base, uint64_t data,
                    const Grant& grant);
void report_read(RxContext& inbox, const Grant& grant) noexcept;

}  // namespace weft
