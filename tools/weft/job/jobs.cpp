#include <rdma/fi_errno.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>
#include <stdexcept>

#include "base/failure.h"
#include "weft/job/process.h"
#include "weft/job/rank_ranges.h"
#include "weft/job/survey.h"

namespace weft::tools {
namespace {

constexpr size_t kMostJobsListed = 20;

// The processes of one job that are on this host.
struct LocalJob {
  Job job;
  std::string program;
  std::vector<uint32_t> ranks;
};

// Two processes that have one of these in common are in one job.
std::vector<std::string> ties_of(const Member& member) {
  std::vector<std::string> ties = member.addresses;
  if (!member.job_name().empty()) ties.push_back("job " + member.job_name());
  const auto add_process = [&](const std::string& host, pid_t pid) {
    if (pid != 0) ties.push_back(fmt::format("process {} {}", host, pid));
  };
  if (!member.snapshot) {
    add_process(member.host, HostProcess(member.pid).own_pid());
    return ties;
  }
  for (const Snapshot::Endpoint& endpoint : member.snapshot->endpoints) {
    for (const Snapshot::Peer& peer : endpoint.peers) {
      ties.push_back(peer.address);
      add_process(peer.host, peer.pid);
    }
    for (const Snapshot::Operation& receive : endpoint.posted_receives) ties.push_back(receive.peer);
  }
  std::erase_if(ties, [](const std::string& tie) { return tie == "any" || tie == "unknown"; });
  return ties;
}

std::vector<LocalJob> find_local_jobs(Clock::duration time_limit) {
  const std::vector<Member> members = survey_this_host(time_limit);
  boost::disjoint_sets_with_storage<> sets(members.size());
  std::map<std::string, size_t> first_with_tie;
  std::map<pid_t, size_t> first_rank_with_parent;
  for (size_t index = 0; index < members.size(); ++index) {
    for (const std::string& tie : ties_of(members[index]))
      sets.union_set(index, first_with_tie.emplace(tie, index).first->second);
    if (members[index].rank && members[index].snapshot)
      first_rank_with_parent.emplace(HostProcess(members[index].pid).parent(), index);
  }
  // Not every launcher names its job.
  for (size_t index = 0; index < members.size(); ++index) {
    if (!members[index].rank || !members[index].job_name().empty()) continue;
    const pid_t parent = HostProcess(members[index].pid).parent();
    sets.union_set(index, first_rank_with_parent.emplace(parent, index).first->second);
  }

  std::map<size_t, LocalJob> by_set;
  for (size_t index = 0; index < members.size(); ++index) {
    const Member& member = members[index];
    LocalJob& local = by_set[sets.find_set(index)];
    local.job.pids.push_back(member.pid);
    if (local.job.name.empty()) local.job.name = member.job_name();
    if (local.program.empty()) local.program = member.program;
    if (member.rank) local.ranks.push_back(*member.rank);
  }
  std::vector<LocalJob> jobs;
  for (auto& [set, local] : by_set) jobs.push_back(std::move(local));
  return jobs;
}

bool involves(const Job& job, pid_t pid) {
  return std::ranges::any_of(
      job.pids, [&](pid_t member) { return member == pid || HostProcess(member).descends_from(pid); });
}

std::string listing(const std::vector<LocalJob>& jobs) {
  std::string text;
  for (size_t index = 0; index < std::min(jobs.size(), kMostJobsListed); ++index) {
    const auto& [job, program, ranks] = jobs[index];
    text += fmt::format("\n  pid {}: {}", job.pids.front(), printable(program));
    if (!ranks.empty()) text += fmt::format(", rank{} {}", ranks.size() == 1 ? "" : "s", rank_ranges(ranks));
    if (!job.name.empty()) text += fmt::format(" of job {}", printable(job.name));
  }
  if (jobs.size() > kMostJobsListed) text += fmt::format("\n  and {} more", jobs.size() - kMostJobsListed);
  return text;
}

}  // namespace

std::vector<Job> jobs_of_process(pid_t pid, Clock::duration time_limit) {
  const pid_t process = HostProcess(pid).pid();
  std::vector<Job> jobs;
  for (LocalJob& local : find_local_jobs(time_limit)) {
    if (process != 0 && involves(local.job, process)) jobs.push_back(std::move(local.job));
  }
  return jobs;
}

// The lists are too long for a Failure.
Job choose_job(pid_t pid, Clock::duration time_limit) {
  const HostProcess process(pid);
  if (pid != 0 && process.pid() == 0) fail(FI_ENOENT, "there is no process {}", pid);
  if (pid != 0) process.join_its_network();
  const std::vector<LocalJob> all = find_local_jobs(time_limit);
  std::vector<LocalJob> chosen = all;
  if (pid != 0)
    std::erase_if(chosen, [&](const LocalJob& local) { return !involves(local.job, process.pid()); });
  if (chosen.size() == 1) return chosen.front().job;
  if (!chosen.empty())
    throw std::runtime_error("there are several jobs; give the pid of one:" + listing(chosen));

  constexpr std::string_view kAdvice = "Ask on a host that has one of the job's ranks";
  if (pid == 0) fail(FI_ENOENT, "no process of yours on this host is on Weft. {}", kAdvice);
  throw std::runtime_error(
      fmt::format("process {} {}.\nNor does anything answer that it has started here. {}{}", process.pid(),
                  process.why_not_listening(), kAdvice,
                  all.empty() ? "" : ", or give the pid of one of these:" + listing(all)));
}

}  // namespace weft::tools
