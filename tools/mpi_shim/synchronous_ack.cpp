#include "mpi_shim/synchronous_ack.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

namespace weft::mpi_shim {
namespace {

// Open MPI's bits in a tag, wherever its receives can name a source.
constexpr uint64_t kSynchronous = uint64_t{1} << 32;
constexpr uint64_t kAcknowledgement = uint64_t{1} << 33;

// A provider's table of calls, and a copy of it to change. Open MPI opens one object of each kind.
template <class Calls>
struct Diversion {
  const Calls* original = nullptr;
  Calls changed{};

  Calls& divert(Calls*& calls) {
    original = calls;
    std::memcpy(&changed, calls, std::min(calls->size, sizeof changed));
    calls = &changed;
    return changed;
  }
};

Diversion<fi_ops_fabric> fabric_calls;
Diversion<fi_ops_domain> domain_calls;
Diversion<fi_ops_tagged> tagged_calls;

// Whom each matched probe asked for, by its context. A probe that missed leaves an entry, which the next
// one with that context replaces.
class ProbedSources {
 public:
  void note(void* context, fi_addr_t source) {
    const std::lock_guard lock(mutex_);
    sources_[context] = source;
  }

  fi_addr_t take(void* context) {
    const std::lock_guard lock(mutex_);
    const auto entry = sources_.extract(context);
    return entry ? entry.mapped() : FI_ADDR_UNSPEC;
  }

 private:
  std::mutex mutex_;
  std::map<void*, fi_addr_t> sources_;
};

// Never destroyed: programs call MPI from their exit handlers.
ProbedSources& probed_sources() {
  static auto* const sources = new ProbedSources;
  return *sources;
}

// Open MPI repeats a call that ends in -FI_EAGAIN, and the sender must get exactly one answer.
ssize_t acknowledge(fid_ep* endpoint, const fi_msg_tagged& claim) {
  const fi_addr_t sender = probed_sources().take(claim.context);
  if (sender == FI_ADDR_UNSPEC || (claim.tag & kSynchronous) == 0) return 0;
  const ssize_t result =
      fi_tinject(endpoint, nullptr, 0, sender, (claim.tag & ~kSynchronous) | kAcknowledgement);
  if (result != 0) probed_sources().note(claim.context, sender);
  return result;
}

ssize_t probe_or_claim(fid_ep* endpoint, const fi_msg_tagged* message, uint64_t flags) {
  const uint64_t step = flags & (FI_PEEK | FI_CLAIM);
  if (step == (FI_PEEK | FI_CLAIM)) probed_sources().note(message->context, message->addr);
  if (step == FI_CLAIM) {
    if (const ssize_t refusal = acknowledge(endpoint, *message)) return refusal;
  }
  return tagged_calls.original->recvmsg(endpoint, message, flags);
}

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** endpoint, void* context) {
  const int result = domain_calls.original->endpoint(domain, info, endpoint, context);
  if (result == 0) tagged_calls.divert((*endpoint)->tagged).recvmsg = probe_or_claim;
  return result;
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** domain, void* context) {
  const int result = fabric_calls.original->domain(fabric, info, domain, context);
  if (result == 0) domain_calls.divert((*domain)->ops).endpoint = open_endpoint;
  return result;
}

}  // namespace

void acknowledge_claims_on(fid_fabric& fabric) { fabric_calls.divert(fabric.ops).domain = open_domain; }

}  // namespace weft::mpi_shim
