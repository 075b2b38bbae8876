#include "weft/job/survey.h"

#include <algorithm>
#include <set>

#include "base/failure.h"
#include "base/os/host.h"
#include "runtime/reports/contact.h"
#include "runtime/reports/inquiry.h"
#include "weft/job/listeners.h"
#include "weft/job/process.h"
#include "weft/job/roll_call.h"

namespace weft::tools {
namespace {

// Of the contacts that a survey starts with, so many are asked for theirs. A list has a row for every rank.
constexpr size_t kMostSeeds = 64;

std::vector<Member> ask_members(std::span<const LocalListener> listeners, Clock::duration time_limit) {
  using Outcome = LocalReply::Outcome;
  std::vector<Member> members;
  for (const LocalReply& reply : ask_listeners(listeners, InspectionSocket::kWantJson, time_limit)) {
    if (reply.outcome == Outcome::kGone || reply.outcome == Outcome::kRefused) continue;
    Member member{.pid = reply.pid, .local = true};
    if (reply.outcome == Outcome::kAnswered) member.snapshot = parse_snapshot(reply.text);
    if (const auto& snapshot = member.snapshot) {
      std::tie(member.rank, member.host, member.program) =
          std::tie(snapshot->rank, snapshot->host, snapshot->program);
      for (const Snapshot::Endpoint& endpoint : snapshot->endpoints) {
        if (endpoint.address != "none" && std::ranges::count(member.addresses, endpoint.address) == 0)
          member.addresses.push_back(endpoint.address);
      }
    } else {
      const HostProcess process(reply.pid);
      // It would have refused.
      if (!process.namespace_of("pid")) continue;
      member.state = reply.outcome == Outcome::kStopped ? Member::State::kStopped : Member::State::kSilent;
      const JobIdentity identity = process.identity();
      member.rank = identity.rank;
      member.job = identity.job;
      member.host = host_name();
      member.program = process.program();
    }
    members.push_back(std::move(member));
  }
  return members;
}

std::vector<LocalListener> listeners_of(const Job& job) {
  std::vector<LocalListener> listeners = find_listeners();
  const std::set<pid_t> pids(job.pids.begin(), job.pids.end());
  std::erase_if(listeners, [&](const LocalListener& listener) { return !pids.contains(listener.pid); });
  return listeners;
}

Member::State state_after(Inquiry::Outcome outcome) {
  switch (outcome) {
    case Inquiry::Outcome::kSilent: return Member::State::kSilent;
    case Inquiry::Outcome::kGone: return Member::State::kGone;
    case Inquiry::Outcome::kUnreachable: return Member::State::kUnreachable;
    case Inquiry::Outcome::kAnswered:
    case Inquiry::Outcome::kDenied: break;
  }
  return Member::State::kDenied;
}

class Surveyor {
 public:
  Surveyor(Job& job, Clock::duration time_limit) : job_(job), time_limit_(time_limit), inquiry_(time_limit) {
    for (const std::string& contact : std::exchange(job.contacts, {})) learn(contact);
  }

  Survey survey() && {
    ask_this_host();
    size_t asked = 0;
    for (; asked < job_.contacts.size(); ++asked) ask(job_.contacts[asked], calls_ < kMostSeeds);
    while (std::optional<Inquiry::Reply> reply = inquiry_.next()) {
      take(*reply);
      for (; asked < job_.contacts.size(); ++asked) ask(job_.contacts[asked], true);
    }
    Survey survey = std::move(roll_).finish();
    const auto answered = [](const Member& member) { return member.snapshot.has_value(); };
    job_.complete = survey.members.size() == survey.ranks && std::ranges::all_of(survey.members, answered);
    return survey;
  }

 private:
  void ask_this_host() {
    const std::vector<LocalListener> listeners = listeners_of(job_);
    std::vector<LocalListener> answering;
    for (Member& member : ask_members(listeners, time_limit_)) {
      const LocalListener& listener =
          *std::ranges::lower_bound(listeners, member.pid, {}, &LocalListener::pid);
      if (member.snapshot) answering.push_back(listener);
      roll_.add_local(std::move(member), listener.owner.pid);
    }
    if (answering.empty() || knows_everyone_) return;
    ask_for_contacts(std::span(answering).first(1));
    if (!knows_everyone_) ask_for_contacts(std::span(answering).subspan(1));
  }

  void ask_for_contacts(std::span<const LocalListener> listeners) {
    for (const LocalReply& reply : ask_listeners(listeners, InspectionSocket::kWantContacts, time_limit_)) {
      if (std::optional<Snapshot> snapshot = parse_snapshot(reply.text)) take_contacts(*snapshot);
    }
  }

  void ask(const std::string& contact, bool may_list_contacts) {
    if (roll_.accounts_for(addresses_[contact])) return;
    inquiry_.ask(contact, may_list_contacts && !knows_everyone_);
    ++calls_;
  }

  void take(const Inquiry::Reply& reply) {
    const std::string address = addresses_[reply.contact];
    std::optional<Snapshot> snapshot;
    if (reply.outcome == Inquiry::Outcome::kAnswered) snapshot = parse_snapshot(reply.text);
    if (!snapshot) return roll_.add_absent(address, state_after(reply.outcome));
    take_contacts(*snapshot);
    roll_.add_answer(address, std::move(*snapshot));
  }

  void take_contacts(Snapshot& snapshot) {
    std::set<size_t> lengths;
    for (Snapshot::Endpoint& endpoint : snapshot.endpoints) {
      const auto is_inserted = [](const Snapshot::Contact& entry) { return entry.index.has_value(); };
      if (const size_t length = std::ranges::count_if(endpoint.contacts, is_inserted)) lengths.insert(length);
      roll_.add_address_vector(endpoint.contacts);
      for (const Snapshot::Contact& entry : std::exchange(endpoint.contacts, {})) learn(entry.contact);
    }
    knows_everyone_ |= snapshot.ranks && !lengths.empty() && *lengths.begin() >= *snapshot.ranks;
  }

  void learn(const std::string& contact) try {
    if (addresses_.contains(contact)) return;
    const std::string address = Contact::parse(contact).address.to_string();
    addresses_[contact] = address;
    if (known_.insert(address).second) job_.contacts.push_back(contact);
  } catch (const Failure&) {
    return;  // Its process will be missing from the survey, which says so.
  }

  Job& job_;
  Clock::duration time_limit_;
  Inquiry inquiry_;
  RollCall roll_;
  // By contact. One address may have several, with and without the job's key.
  std::map<std::string, std::string> addresses_;
  std::set<std::string> known_;
  size_t calls_ = 0;
  bool knows_everyone_ = job_.complete;
};

}  // namespace

std::vector<Member> survey_this_host(Clock::duration time_limit) {
  return ask_members(find_listeners(), time_limit);
}

std::vector<Member> survey_locally(const Job& job, Clock::duration time_limit) {
  return ask_members(listeners_of(job), time_limit);
}

Survey survey(Job& job, Clock::duration time_limit) { return Surveyor(job, time_limit).survey(); }

}  // namespace weft::tools
