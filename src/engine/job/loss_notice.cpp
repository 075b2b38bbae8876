#include "engine/job/loss_notice.h"

#include <atomic>
#include <bit>

#include "base/config/job_identity.h"
#include "base/config/settings.h"
#include "base/os/host.h"
#include "base/os/process.h"
#include "engine/wire/codec.h"

namespace weft::loss_notice {
namespace {

// For each doubling of the distance between two ranks.
constexpr auto kHeadStart = std::chrono::milliseconds(5);

std::atomic<bool> job_has_notice = false;
std::atomic<bool> peers_are_told = false;

std::string name_of(const wire::Introduction& process) {
  return fmt::format("rank {} ({}, pid {})", process.rank, process.host(), process.pid);
}

}  // namespace

std::optional<wire::Introduction> own_introduction() {
  const std::optional<uint32_t> rank = job_identity().rank;
  if (!rank) return std::nullopt;
  return wire::introduction(*rank, static_cast<uint32_t>(process_id()), host_name());
}

Clock::duration head_start_of_others(const Peer& peer) noexcept {
  if (job_has_notice || !peer.introduction) return {};
  const uint32_t theirs = peer.introduction->rank;
  const uint32_t ours = job_identity().rank.value_or(theirs);
  // Of two ranks at the same distance, the higher speaks first.
  const uint64_t place = ours > theirs ? 2 * uint64_t{ours - theirs} - 1 : 2 * uint64_t{theirs - ours};
  return kHeadStart * std::bit_width(std::max<uint64_t>(place, 1) - 1);
}

bool give(const Peer& peer, const Failure& cause) noexcept try {
  const std::optional<wire::Introduction> self = own_introduction();
  if (!self) return false;
  const std::string& job = job_identity().job;
  if (!job_has_notice.exchange(true) && (job.empty() || claim_on_this_host("weft-loss/" + job))) {
    complain(fmt::format("{} lost {}: {}", name_of(*self),
                         peer.introduction ? name_of(*peer.introduction) : peer.address.to_string(),
                         cause.what()));
  }
  return !peers_are_told.exchange(true);
} catch (const std::exception&) {
  return false;
}

void on_given_elsewhere() noexcept { job_has_notice = true; }

}  // namespace weft::loss_notice
