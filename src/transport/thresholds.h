// Every size at which a transport changes protocol, with the reason for it.
#pragma once

#include "transport/link.h"

namespace weft {

inline constexpr size_t kKiB = 1024;

// No transport sends more than this of an unmatched message, so a receiver need not buffer more for one
// message.
inline constexpr size_t kLargestUnsolicited = 768 * kKiB;
// Up to here, a send or write that has been accepted depends on nothing more. It is copied where it has to
// be: for a link that may send it again, and by an endpoint that closes.
inline constexpr size_t kLargestCopied = 256 * kKiB;

// A rendezvous costs 0.3 us here, so little is gained by sending data before it is asked for. What a closing
// endpoint must still deliver takes the ring. A push holds up its poller, and the longest takes about 0.1 ms.
inline constexpr LinkTraits kShmTraits{.name = "shm",
                                       .max_payload = 32 * kKiB,
                                       .eager_limit = 16 * kKiB,
                                       .unsolicited_limit = 64 * kKiB,
                                       .direct_from = kLargestCopied + 1,
                                       .max_push = 2048 * kKiB,
                                       .read_directly_after = std::chrono::microseconds(2),
                                       .within_host = true,
                                       .sent_means_transmitted = true,
                                       .same_user = true};

// A message that comes before its receive is copied once more. Up to the unsolicited limit, a round trip
// costs as much. Above kLargestCopied, the receiver must have invited it (engine/rx/flow_control.h).
inline constexpr LinkTraits kTcpTraits{.name = "tcp",
                                       .max_payload = 512 * kKiB,
                                       .eager_limit = 16 * kKiB,
                                       .unsolicited_limit = kLargestUnsolicited,
                                       .cts_is_worth_a_wait = true,
                                       .time_per_kib = std::chrono::nanoseconds(400),
                                       .resumable = true};

// A frame is copied before any of it leaves, so one is no longer than what the kernel takes in one call.
inline constexpr LinkTraits kUdpTraits{.name = "udp",
                                       .max_payload = 64 * kKiB,
                                       .eager_limit = 16 * kKiB,
                                       .unsolicited_limit = 256 * kKiB,
                                       .time_per_kib = std::chrono::nanoseconds(400),
                                       .resumable = true};

// Every posted receive must hold the largest frame, so frames are small. Pinning a buffer on both sides
// is taken to cost as much as copying 64 KiB; that is an estimate, as no RDMA hardware has been measured. A
// session keeps track of a limited amount of pushed data, and several pushes must fit into that.
inline constexpr LinkTraits kVerbsTraits{.name = "verbs",
                                         .max_payload = kGuaranteedPayload,
                                         .eager_limit = kGuaranteedPayload,
                                         .unsolicited_limit = 64 * kKiB,
                                         .direct_from = 64 * kKiB,
                                         .max_push = 16384 * kKiB,
                                         .pushes_by_device = true,
                                         .resumable = true};

// A session on tcp that may move to verbs. Whatever it sends may have to be sent again there.
inline constexpr LinkTraits kTcpBeforeVerbsTraits = [] {
  LinkTraits traits = kVerbsTraits;
  traits.name = kTcpTraits.name;
  traits.time_per_kib = kTcpTraits.time_per_kib;
  return traits;
}();

// The same session once it is sure to stay on tcp. Transfers that began on verbs may still be under way.
inline constexpr LinkTraits kTcpInsteadOfVerbsTraits = [] {
  LinkTraits traits = kTcpTraits;
  traits.eager_limit = kVerbsTraits.eager_limit;
  traits.max_push = kVerbsTraits.max_push;
  traits.pushes_by_device = true;
  return traits;
}();

}  // namespace weft
