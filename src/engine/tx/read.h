// The read protocol, initiator's side. The other side is rma/read.h.
//
//   1. One frame names the segments, and may offer the local buffer for direct access.
//   2. kResult frames bring the bytes, or say that they have been placed. The last completes the read, or
//      fails it with the target's refusal.
//
// A region that the target has shared can also be read directly, with no frame at all. That takes a system
// call, so a short read goes that way only once the target has shown that it is away.
#pragma once

#include "engine/tx/turn.h"

namespace weft {

inline Pooled<TxOperation> prepare_read(TxContext& tx, const RemoteAccess& access) {
  Pooled<TxOperation> read = tx.begin(TxOperation::Kind::kRead, access.op_context, access.completion_flags());
  read->set_remote(access.remote, access.local.size());
  read->result = access.local;
  if (!access.local.is_host() && access.local.size() > kLargestCopied) [[unlikely]]
    device_traffic::note_staging(kReadsAreStaged);
  read->chunks_in.emplace(access.local.size());
  return read;
}

// The target reads its memory for such a read only as its link makes room, so a later request could
// overtake it.
inline bool is_long_read(const TxOperation& operation) {
  return operation.kind == TxOperation::Kind::kRead && operation.result.size() > kGuaranteedPayload;
}

// Anything else is served as it arrives. So may a long read be, while a device still reads for an earlier
// one.
inline bool is_served_after_long_reads(const TxOperation& operation, const Link& link) {
  return is_long_read(operation) && !link.traits().pushes_by_device;
}

inline Progress send_read(TxOperation& read, Link& link) {
  const auto window = read.chunks_in->expose(link, read.result, read.result.size());
  return send_whole(read, link, wire::encode(wire::read(window, read.segments())));
}

// Whether a direct read is the faster way even while the target is in a call. Below this range the system
// call costs more than the second copy. Above, both sides copy half.
inline bool prefers_direct_read(const TxOperation& read, const Link& link) {
  return read.result.size() > link.traits().max_payload && read.result.size() < link.traits().direct_from;
}

// Whether a read finds the same bytes before and after the target has acted on such a frame.
inline bool is_unordered_with_reads(wire::Kind kind) {
  using enum wire::Kind;
  return kind == kRead || kind == kAck || kind == kCts || kind == kCreditRequest || kind == kCredit ||
         kind == kPart;
}

// A direct read must see the effect of all that we sent before it, and of nothing that we sent after it. Only
// the frames that the target has yet to take can be looked at, so a request for the read must be among them.
inline bool keeps_order_if_direct(TxOperation::Phase phase, const DirectReads& reads) {
  bool sees_all_later_frames = phase == TxOperation::Phase::kQueued;
  const auto is_unordered = [&](Bytes header) {
    sees_all_later_frames |= wire::kind_of(header) == wire::Kind::kRead;
    return is_unordered_with_reads(wire::kind_of(header));
  };
  return reads.all_untaken_frames(is_unordered) && sees_all_later_frames;
}

// The caller sees to it that no operation of ours but a read is unanswered, and that this is the latest.
// Returns whether it has the data.
inline bool read_directly(TxOperation& read, Link& link, DirectReads& reads) {
  const Segments& remote = read.request.remote;
  if (remote.size() != 1 || !read.result.is_plain() || read.chunks_in->is_under_way() ||
      !keeps_order_if_direct(read.phase, reads) ||
      !reads.read(remote[0].key, remote[0].address, read.result.first_piece()))
    return false;
  link.count_direct(0, read.result.size());
  return true;
}

// Returns whether that was the last. A fetching atomic gets its old values in the same way.
inline bool take_result(TxOperation& operation, Upload& upload, const wire::Chunk& chunk, Bytes payload) {
  operation.chunks_in->take(operation.result, upload, chunk, payload);
  if ((chunk.base.flags & wire::kLast) == 0) return false;
  if (wire::refusal_of(chunk) == wire::Refusal::kNone) operation.chunks_in->require(operation.result.size());
  return true;
}

}  // namespace weft
