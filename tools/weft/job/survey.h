// Finding the jobs of this host, and asking every process of one, on whichever host it runs.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/os/clock.h"
#include "weft/job/snapshot.h"

namespace weft::tools {

// One process of a job. What is known of one that did not answer comes from its peers, or from /proc.
struct Member {
  enum class State : uint8_t {
    kAnswered,
    kStopped,      // /proc says so.
    kSilent,       // Its host answers and it does not: it is probably stopped.
    kGone,         // It has ended, or closed its endpoint.
    kUnreachable,  // Its host does not answer.
    kDenied,       // It cannot be asked from here.
  };

  [[nodiscard]] const std::string& job_name() const { return snapshot ? snapshot->job : job; }

  State state = State::kAnswered;
  std::optional<uint32_t> rank;
  std::string host;
  // As this tool sees it if the process is local, and otherwise as the process knows it. 0 if unknown.
  pid_t pid = 0;
  // It was found on this host, and not through the network.
  bool local = false;
  std::string program;
  // From /proc, for a local process that did not answer.
  std::string job;
  std::vector<std::string> addresses;
  // Present if it answered.
  std::optional<Snapshot> snapshot;
};

// One look at a whole job.
struct Survey {
  std::string job;
  // As the launcher gave it. Ranks that no process has heard of have no member.
  std::optional<uint32_t> ranks;
  // By rank; those without one come last.
  std::vector<Member> members;
};

// The ways into a job. Any one process will do, since the others are found through it.
struct Job {
  std::string name;
  // Processes of this host.
  std::vector<pid_t> pids;
  // Of processes anywhere. Each holds a secret.
  std::vector<std::string> contacts;
  // Every rank answered the latest survey, so the next one need not look for more.
  bool complete = false;
};

// Every process of this host that is on Weft, but for those that refuse this user. Nothing is asked over the
// network. All are asked side by side.
std::vector<Member> survey_this_host(Clock::duration time_limit);

// The same for the processes of one job.
std::vector<Member> survey_locally(const Job& job, Clock::duration time_limit);

// The jobs that `pid` belongs to or has started: it may be a rank, a launcher, or a script around either.
std::vector<Job> jobs_of_process(pid_t pid, Clock::duration time_limit);

// The job of `pid`, or with 0 the only job of this host. Otherwise it fails, and says what there is.
Job choose_job(pid_t pid, Clock::duration time_limit);

// Asks every process side by side, and gives each `time_limit`. The contacts that it learns are added to
// `job`, which makes the next survey quicker.
Survey survey(Job& job, Clock::duration time_limit);

}  // namespace weft::tools
