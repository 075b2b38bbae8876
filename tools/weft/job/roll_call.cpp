#include "weft/job/roll_call.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace weft::tools {
namespace {

// "10.0.0.7" of "fi_sockaddr_in://10.0.0.7:4000". Empty for other kinds of address.
std::string ip_address_in(std::string_view address) {
  const size_t start = address.find("://");
  if (!address.starts_with("fi_sockaddr_in") || start == std::string_view::npos) return {};
  address.remove_prefix(start + 3);
  return std::string(address.substr(0, address.rfind(':')));
}

}  // namespace

void RollCall::add_local(Member member, pid_t own_pid) {
  by_name_[{member.host, own_pid}] = survey_.members.size();
  for (const std::string& address : member.addresses) by_address_[address] = survey_.members.size();
  survey_.members.push_back(std::move(member));
  if (const auto& snapshot = survey_.members.back().snapshot)
    learn_from(*snapshot, survey_.members.size() - 1);
}

void RollCall::add_answer(const std::string& address, Snapshot snapshot) {
  // Containers can share a host name and a pid, but not a rank too.
  const auto [named, is_new] = by_name_.try_emplace({snapshot.host, snapshot.pid});
  size_t& index = named->second;
  if (is_new || survey_.members[index].rank != snapshot.rank) {
    index = survey_.members.size();
    survey_.members.push_back(
        {.rank = snapshot.rank, .host = snapshot.host, .pid = snapshot.pid, .program = snapshot.program});
  }
  // An endpoint on several networks may be called by another address than the one that it gives.
  const bool seen = !snapshot.endpoints.empty() && by_address_.contains(snapshot.endpoints[0].address);
  learn_from(snapshot, index);
  Member& member = survey_.members[index];
  if (by_address_.emplace(address, index).second) member.addresses.push_back(address);
  member.state = Member::State::kAnswered;
  if (!member.snapshot) {
    member.snapshot = std::move(snapshot);
  } else if (!seen) {
    std::ranges::move(snapshot.endpoints, std::back_inserter(member.snapshot->endpoints));
  }
}

void RollCall::add_absent(const std::string& address, Member::State state) { absent_[address] = state; }

void RollCall::add_address_vector(const std::vector<Snapshot::Contact>& entries) {
  std::map<uint64_t, std::string> addresses;
  for (const Snapshot::Contact& entry : entries) {
    if (entry.index) addresses[*entry.index] = entry.address;
  }
  if (addresses.size() > address_vector_.size()) address_vector_ = std::move(addresses);
}

void RollCall::learn_from(const Snapshot& snapshot, size_t member) {
  if (survey_.job.empty()) survey_.job = snapshot.job;
  if (!survey_.ranks) survey_.ranks = snapshot.ranks;
  for (const Snapshot::Endpoint& endpoint : snapshot.endpoints) {
    if (endpoint.address != "none" && by_address_.emplace(endpoint.address, member).second)
      survey_.members[member].addresses.push_back(endpoint.address);
    for (const auto* rows : {&endpoint.former_peers, &endpoint.peers}) {
      for (const Snapshot::Peer& row : *rows) {
        if (row.address == "unknown") continue;
        Snapshot::Peer& known = hearsay_.try_emplace(row.address, row).first->second;
        if (row.pid != 0) std::tie(known.rank, known.host, known.pid) = std::tie(row.rank, row.host, row.pid);
        if (!row.state.empty()) known.state = row.state;
      }
    }
  }
}

std::optional<size_t> RollCall::member_at(const std::string& address) const {
  if (const auto known = by_address_.find(address); known != by_address_.end()) return known->second;
  const auto heard = hearsay_.find(address);
  if (heard == hearsay_.end()) return std::nullopt;
  const Snapshot::Peer& peer = heard->second;
  for (size_t index = 0; index < survey_.members.size(); ++index) {
    const Member& member = survey_.members[index];
    // The host name of a process that is stopped is not known for sure.
    if (peer.rank && member.rank == peer.rank &&
        ((member.local && !member.snapshot) || member.pid == peer.pid))
      return index;
  }
  const auto named = by_name_.find({peer.host, peer.pid});
  if (named != by_name_.end() && survey_.members[named->second].rank == peer.rank) return named->second;
  return std::nullopt;
}

bool RollCall::accounts_for(const std::string& address) const {
  if (by_address_.contains(address)) return true;
  const auto member = member_at(address);
  return member && survey_.members[*member].state == Member::State::kStopped;
}

// An MPI that inserts all its peers at the start does so in the order of their ranks.
void RollCall::number_by_address_vector() {
  if (address_vector_.size() != survey_.ranks) return;
  for (const auto& [index, address] : address_vector_) {
    const auto member = by_address_.find(address);
    const auto heard = hearsay_.find(address);
    if (member != by_address_.end() && survey_.members[member->second].rank != index) return;
    if (heard != hearsay_.end() && heard->second.rank.value_or(index) != index) return;
  }
  for (const auto& [index, address] : address_vector_) {
    if (!by_address_.contains(address)) hearsay_[address].rank = index;
  }
}

void RollCall::add_absentee(const std::string& address, Member::State state) {
  if (by_address_.contains(address)) return;
  std::optional<size_t> index = member_at(address);
  if (!index) {
    const Snapshot::Peer& heard = hearsay_[address];
    // It cannot be asked, but every session with it has ended.
    if (state == Member::State::kDenied && !heard.transport.empty() && heard.state.empty())
      state = Member::State::kGone;
    index = survey_.members.size();
    survey_.members.push_back({.state = state, .rank = heard.rank, .host = heard.host, .pid = heard.pid});
  }
  by_address_[address] = *index;
  survey_.members[*index].addresses.push_back(address);
}

// For a process that stopped or ended before it had greeted anyone.
void RollCall::name_by_elimination() {
  std::vector<Member>& members = survey_.members;
  std::map<std::string, std::string> hosts;
  std::set<uint32_t> ranks;
  for (const Member& member : members) {
    if (member.rank) ranks.insert(*member.rank);
    if (!member.host.empty() && !member.addresses.empty())
      hosts[ip_address_in(member.addresses[0])] = member.host;
  }
  for (Member& member : members) {
    if (!member.host.empty() || member.addresses.empty()) continue;
    const std::string ip_address = ip_address_in(member.addresses[0]);
    if (!ip_address.empty()) member.host = hosts.try_emplace(ip_address, ip_address).first->second;
  }

  const auto is_nameless = [](const Member& member) {
    return !member.snapshot && !member.rank && member.pid == 0;
  };
  const auto lacks_address = [](const Member& member) {
    return !member.snapshot && member.addresses.empty();
  };
  if (std::ranges::count_if(members, is_nameless) != 1) return;
  const auto nameless = std::ranges::find_if(members, is_nameless);
  if (ranks.size() + 1 == survey_.ranks) {
    for (nameless->rank = 0; ranks.contains(*nameless->rank);) ++*nameless->rank;
  } else if (std::ranges::count_if(members, lacks_address) == 1) {
    std::ranges::find_if(members, lacks_address)->addresses = nameless->addresses;
    members.erase(nameless);
  }
}

Survey RollCall::finish() && {
  for (const auto& [address, heard] : hearsay_) absent_.emplace(address, Member::State::kDenied);
  number_by_address_vector();
  for (const auto& [address, state] : absent_) add_absentee(address, state);
  name_by_elimination();
  std::ranges::stable_sort(survey_.members, {},
                           [](const Member& member) { return member.rank.value_or(UINT32_MAX); });
  return std::move(survey_);
}

}  // namespace weft::tools
