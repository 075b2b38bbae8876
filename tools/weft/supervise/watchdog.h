// Notices that a job has stalled, and has it explained.
#pragma once

#include "weft/job/survey.h"
#include "weft/supervise/errand.h"

namespace weft::tools {

// The ranks that srun starts descend from Slurm's daemon, and are known by this variable, which has another
// value for each `weft run`.
inline constexpr const char* kRunMarkVariable = "WEFT_RUN_MARK";

// A job has stalled if no byte moves between two looks while some process waits.
//
// timeout(1) and batch systems signal a job's processes all at once, and then there is nothing left to ask.
// So a stall is explained as soon as it is noticed, and the explanation is kept for that moment.
class Watchdog {
 public:
  // With a `patience`, it looks at all hosts and speaks of a stall that lasts so long. Without, it keeps
  // quiet and looks at this host alone, ever more rarely.
  Watchdog(pid_t command, std::optional<Clock::duration> patience);

  // A way into the job that works where no rank descends from the command.
  void add_contact(const std::string& contact);

  // Asks every process on all hosts, and waits a moment for the answers.
  [[nodiscard]] Survey survey_now() const;

  // Never waits, and returns what there is to say. It is due on SIGCHLD and at next_turn().
  std::string turn();
  [[nodiscard]] Clock::time_point next_turn() const { return next_turn_; }

  // Time in which the job was suspended is no stall.
  void restart_clock() { pulse_since_ = Clock::now(); }

  // On SIGTERM: turn() will explain the job within a few seconds, or give up. `ending` says that the command
  // has the signal already.
  void ask_for_last_word(bool ending);
  [[nodiscard]] bool owes_last_word() const { return last_word_ == LastWord::kOwed; }

  // The explanation of the present stall, unless it has been given.
  std::string take_kept_explanation();

 private:
  enum class LastWord : uint8_t { kNotAsked, kOwed, kSaid };

  bool begin_errand(const std::function<std::string()>& work);
  void begin_look();
  std::string end_look(std::string_view result);
  std::string end_last_word(std::string_view explanation);
  [[nodiscard]] Clock::duration interval() const;

  pid_t command_;
  std::optional<Clock::duration> patience_;
  std::vector<std::string> contacts_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point next_turn_;
  std::optional<Errand> errand_;
  LastWord last_word_ = LastWord::kNotAsked;

  // What the last look found, and since when that has been so. Empty unless a process waited.
  std::string pulse_;
  Clock::time_point pulse_since_;
  // How long the stall had lasted when it was last explained.
  std::optional<Clock::duration> explained_at_;
  std::string kept_;
  Clock::time_point kept_since_;
};

}  // namespace weft::tools
