#include "weft/supervise/watchdog.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "weft/files.h"
#include "weft/job/listeners.h"
#include "weft/job/process.h"
#include "weft/monitor/activity.h"
#include "weft/report/units.h"
#include "weft/why/why.h"

namespace weft::tools {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kTimeToAnswer = 1s;
constexpr Clock::duration kTimeForLastWord = 5s;
constexpr Clock::duration kLongestInterval = 60s;
// The others are found through any one, so these are only in case some have gone.
constexpr size_t kMostContacts = 64;

std::string show_duration(Clock::duration time) {
  return show_seconds(std::chrono::duration<double>(time).count());
}

bool bears_our_mark(pid_t pid) {
  const std::string environment = read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
  const std::string mark = fmt::format("{}={}", kRunMarkVariable, view_of(std::getenv(kRunMarkVariable)));
  return std::ranges::count(split(environment, '\0'), mark) != 0;
}

// All that the command has started. It is found without a question to any process, so other jobs on this host
// are not disturbed.
Job work_of(pid_t command, const std::vector<std::string>& contacts) {
  Job work{.contacts = contacts};
  std::vector<pid_t> others;
  for (const LocalListener& listener : find_listeners()) {
    const bool ours = listener.pid == command || HostProcess(listener.pid).descends_from(command);
    (ours ? work.pids : others).push_back(listener.pid);
  }
  if (work.pids.empty()) std::ranges::copy_if(others, std::back_inserter(work.pids), bears_our_mark);
  return work;
}

// A line that stays the same for as long as the job stalls. Empty if no process waits.
std::string pulse_of(const std::vector<Member>& members) {
  // A login node may have no way into the network of a job that is well.
  const auto is_beyond_reach = [](const Member& member) {
    return member.state == Member::State::kUnreachable;
  };
  if (std::ranges::all_of(members, is_beyond_reach)) return {};
  uint64_t bytes = 0;
  bool waiting = false;
  for (const Member& member : members) {
    if (!member.snapshot) {
      waiting |= may_be_running(member);
      continue;
    }
    const Activity activity = activity_of(*member.snapshot);
    bytes += activity.all_links.sent + activity.all_links.received;
    waiting |= activity.waiting;
  }
  return waiting ? fmt::format("{} {}", members.size(), bytes) : "";
}

// A script may run several jobs at once, and each is explained by itself.
std::string explain_work(pid_t command, Job work) {
  if (work.pids.empty()) return work.contacts.empty() ? "" : explain_hang(work);
  std::vector<Job> jobs = jobs_of_process(command, kTimeToAnswer);
  if (jobs.empty()) jobs = jobs_of_process(work.pids.front(), kTimeToAnswer);
  std::string text;
  for (Job& job : jobs) text += explain_hang(job);
  return text;
}

}  // namespace

Watchdog::Watchdog(pid_t command, std::optional<Clock::duration> patience)
    : command_(command), patience_(patience), next_turn_(started_ + interval()) {}

void Watchdog::add_contact(const std::string& contact) {
  if (contact.empty()) return;
  if (contacts_.size() == kMostContacts) contacts_.erase(contacts_.begin());
  contacts_.push_back(contact);
}

Survey Watchdog::survey_now() const {
  Job work = work_of(command_, contacts_);
  return survey(work, kTimeToAnswer);
}

Clock::duration Watchdog::interval() const {
  if (patience_) return std::clamp<Clock::duration>(*patience_ / 4, 50ms, kLongestInterval);
  return std::clamp<Clock::duration>((Clock::now() - started_) / 8, 1s, kLongestInterval);
}

std::string Watchdog::turn() {
  if (const auto result = errand_ ? errand_->result() : std::nullopt) {
    errand_.reset();
    return owes_last_word() ? end_last_word(*result) : end_look(*result);
  }
  if (Clock::now() < next_turn_) return {};
  if (owes_last_word()) return end_last_word("");
  begin_look();
  return {};
}

// The errand yields the pulse and, on the following lines, an explanation if one is due.
void Watchdog::begin_look() {
  const Clock::duration stall = Clock::now() - pulse_since_;
  // One that is only kept is renewed whenever the stall has doubled.
  const bool due =
      patience_ ? !explained_at_ && stall >= *patience_ : !explained_at_ || stall >= 2 * *explained_at_;
  const bool begun = begin_errand([&] {
    Job work = work_of(command_, contacts_);
    const std::string pulse =
        pulse_of(patience_ ? survey(work, kTimeToAnswer).members : survey_locally(work, kTimeToAnswer));
    return pulse + "\n" + (due && !pulse.empty() && pulse == pulse_ ? explain_work(command_, work) : "");
  });
  next_turn_ = begun ? Clock::time_point::max() : Clock::now() + interval();
}

bool Watchdog::begin_errand(const std::function<std::string()>& work) {
  try {
    errand_.emplace(work);
    return true;
  } catch (const std::exception&) {
    return false;  // the job has used up the processes or the memory
  }
}

std::string Watchdog::end_look(std::string_view result) {
  const auto now = Clock::now();
  next_turn_ = now + interval();
  const size_t line_end = result.find('\n');
  if (line_end == std::string_view::npos) return {};
  if (const std::string_view pulse = result.substr(0, line_end); pulse != pulse_) {
    explained_at_.reset();
    kept_.clear();
    pulse_ = pulse;
    pulse_since_ = now;
    return {};
  }
  const std::string_view explanation = result.substr(line_end + 1);
  if (explanation.empty()) return {};
  explained_at_ = now - pulse_since_;
  if (patience_)
    return fmt::format("weft: the job has made no progress for {}.\n{}", show_duration(*patience_),
                       explanation);
  kept_ = explanation;
  kept_since_ = now;
  return {};
}

std::string Watchdog::take_kept_explanation() {
  if (kept_.empty()) return {};
  return fmt::format("weft: SIGTERM. The job had stalled, and {} ago this was why:\n{}",
                     show_duration(Clock::now() - kept_since_), std::exchange(kept_, {}));
}

void Watchdog::ask_for_last_word(bool ending) {
  if (last_word_ != LastWord::kNotAsked) return;
  last_word_ = LastWord::kOwed;
  errand_.reset();
  next_turn_ = Clock::now();
  if (ending && explained_at_) return;
  const bool begun = begin_errand([&] {
    const Job work = work_of(command_, contacts_);
    if (!kept_.empty() && pulse_of(survey_locally(work, kTimeToAnswer)) == pulse_) return std::string();
    const std::string explanation = explain_work(command_, work);
    // If processes have ended meanwhile, it would be about the signal's effect.
    return std::ranges::includes(work_of(command_, {}).pids, work.pids) ? explanation : "";
  });
  if (begun) next_turn_ += kTimeForLastWord;
}

std::string Watchdog::end_last_word(std::string_view explanation) {
  errand_.reset();
  last_word_ = LastWord::kSaid;
  next_turn_ = Clock::time_point::max();
  if (explanation.empty()) return take_kept_explanation();
  kept_.clear();
  return fmt::format("weft: SIGTERM. This is where the job stands:\n{}", explanation);
}

}  // namespace weft::tools
