#include "weft/why/wording.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "weft/job/rank_ranges.h"

namespace weft::tools::why {
namespace {

constexpr size_t kMostNames = 3;

// "a, b, c and 4 more"
std::string first_few(std::span<const std::string> names) {
  if (names.size() <= kMostNames) return join_distinct(names);
  return fmt::format("{} and {} more", join_distinct(names.first(kMostNames)), names.size() - kMostNames);
}

std::string amount(uint64_t bytes) {
  if (bytes >= 1 << 20) return fmt::format("{:.4g} MiB", static_cast<double>(bytes) / (1 << 20));
  if (bytes >= 1 << 10) return fmt::format("{:.4g} KiB", static_cast<double>(bytes) / (1 << 10));
  return fmt::format("{} bytes", bytes);
}

}  // namespace

std::string Wording::name(size_t index) const {
  if (index == kAnyone) return graph_.layout().is_mpi() ? "any rank" : "anyone";
  const Rank& rank = graph_[index];
  if (rank.number) return fmt::format("rank {}", *rank.number);
  return rank.pid != 0 ? fmt::format("process {}", rank.pid) : rank.address;
}

std::string Wording::full_name(size_t index) const {
  const Rank& rank = graph_[index];
  std::vector<std::string> details;
  if (!rank.host.empty()) details.push_back(rank.host);
  if (rank.number && rank.pid != 0) details.push_back(fmt::format("pid {}", rank.pid));
  const bool needs_address = rank.number ? details.empty() : rank.pid != 0;
  if (needs_address && !rank.address.empty()) details.push_back(rank.address);
  return details.empty() ? name(index) : fmt::format("{} ({})", name(index), join_distinct(details));
}

std::string Wording::names(const Indexes& indexes) const {
  std::vector<uint32_t> numbers;
  std::vector<std::string> others;
  for (const size_t index : indexes) {
    if (graph_[index].number) {
      numbers.push_back(*graph_[index].number);
    } else {
      others.push_back(name(index));
    }
  }
  if (numbers.empty()) return first_few(others);
  const std::string ranks = fmt::format("rank{} {}", numbers.size() == 1 ? "" : "s", rank_ranges(numbers));
  if (others.empty()) return ranks;
  return fmt::format("{} and {}", ranks,
                     others.size() == 1 ? others[0] : fmt::format("{} others", others.size()));
}

std::string Wording::full_names(const Indexes& indexes) const {
  if (indexes.size() == 1) return full_name(indexes[0]);
  std::set<std::string> hosts;
  for (const size_t index : indexes) {
    if (!graph_[index].host.empty()) hosts.insert(graph_[index].host);
  }
  if (hosts.empty()) return names(indexes);
  return fmt::format("{} ({})", names(indexes), first_few(std::vector(hosts.begin(), hosts.end())));
}

std::string Wording::count(size_t ranks) const {
  if (graph_.ranks().empty() || graph_[0].number)
    return fmt::format("{} rank{}", ranks, ranks == 1 ? "" : "s");
  return fmt::format("{} process{}", ranks, ranks == 1 ? "" : "es");
}

std::string Wording::wait(const Wait& wait) const {
  const Envelope& envelope = wait.envelope;
  const std::string peer = name(wait.peer) + on_communicator(envelope);
  switch (wait.kind) {
    case Wait::Kind::kCollective: return kind_of_wait(wait);
    case Wait::Kind::kReceive: return fmt::format("to receive {} from {}", tag(envelope), peer);
    case Wait::Kind::kProbe: return fmt::format("in a probe for {} from {}", tag(envelope), peer);
    case Wait::Kind::kTransfer: return fmt::format("for a transfer with {}", name(wait.peer));
    case Wait::Kind::kSend: break;
  }
  if (envelope.kind == Envelope::Kind::kAcknowledgement)
    return fmt::format("in a synchronous send of {} to {}", tag(envelope), peer);
  return fmt::format("to send {} ({}) to {}", tag(envelope), amount(wait.bytes), peer);
}

std::string Wording::kind_of_wait(const Wait& wait) const {
  const std::string where = on_communicator(wait.envelope);
  switch (wait.kind) {
    case Wait::Kind::kCollective: return "in " + collective_name(wait.envelope) + where;
    case Wait::Kind::kReceive: return "to receive" + where;
    case Wait::Kind::kProbe: return "in a probe" + where;
    case Wait::Kind::kSend: return "to send" + where;
    case Wait::Kind::kTransfer: break;
  }
  return "for a transfer";
}

std::string Wording::tag(const Envelope& envelope) const {
  if (envelope.kind == Envelope::Kind::kUntagged) return "a message";
  if (graph_.layout().is_mpi()) return envelope.ignore != 0 ? "any tag" : fmt::format("tag {}", envelope.tag);
  if (envelope.ignore == 0) return fmt::format("tag {:#x}", envelope.tag);
  return fmt::format("tag {:#x}, ignoring {:#x},", envelope.tag, envelope.ignore);
}

std::string_view Wording::library() const { return graph_.layout().is_mpi() ? "MPI" : "libfabric"; }

std::string Wording::on_communicator(const Envelope& envelope) const {
  if (!graph_.layout().is_mpi() || envelope.communicator == Envelope::kUnknown) return {};
  return " on " + communicator_name(envelope.communicator);
}

std::string collective_name(const Envelope& envelope) {
  const std::string name(envelope.collective.name);
  return envelope.step && name.starts_with("MPI_") ? fmt::format("the {} step of a collective", name) : name;
}

std::string communicator_name(uint32_t communicator) {
  if (communicator == Envelope::kWorld) return "MPI_COMM_WORLD";
  return communicator == Envelope::kSelf ? "MPI_COMM_SELF" : fmt::format("communicator {}", communicator);
}

std::string duration(double seconds) { return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0); }

std::string capitalised(std::string sentence) {
  // An address stays as it is.
  if (!sentence.starts_with("fi_")) sentence.replace(0, 1, upper_case(sentence.substr(0, 1)));
  return sentence;
}

}  // namespace weft::tools::why
