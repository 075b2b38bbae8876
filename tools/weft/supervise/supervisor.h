// What `weft run` does while its command runs: it collects reports, and explains a job that has stalled.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/reports/report_drop.h"
#include "weft/report/output_file.h"
#include "weft/report/report.h"

namespace weft::tools {

class Command;
class Watchdog;

struct SupervisionOptions {
  bool report = false;
  // Either path implies a report.
  std::optional<std::string> page_path;
  std::optional<std::string> trace_path;
  // In seconds.
  std::optional<double> explain_after;
  bool no_explain = false;
};

class Supervisor {
 public:
  // Sets the FI_* variables that the ranks need, so it comes before whatever passes those to other hosts.
  // Fails if a file of the report cannot be written.
  explicit Supervisor(const SupervisionOptions& options);

  // Returns the command's exit status, or ends by the signal that ended it. With nothing to do meanwhile, it
  // becomes the command.
  int run(const std::vector<std::string>& words);

 private:
  int wait_for(Command& command);
  void take_events(Watchdog* watchdog);
  void take_interim_counts(const Watchdog& watchdog);
  void await_last_events();
  bool deliver_report();

  bool reporting_ = false;
  bool explaining_ = false;
  std::optional<Clock::duration> patience_;
  std::optional<OutputFile> page_;
  std::optional<OutputFile> trace_;
  std::optional<ReportDrop> drop_;
  std::vector<EndpointEvent> events_;
};

}  // namespace weft::tools
