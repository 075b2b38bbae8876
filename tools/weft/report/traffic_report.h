// Adds up what the processes of a job write to FI_WEFT_TRAFFIC_FILE when they exit.
#pragma once

#include <string>

namespace weft::tools {

// The file lies in a private directory. Other hosts lack it, so ranks there leave nothing behind.
class TrafficReport {
 public:
  TrafficReport();
  TrafficReport(const TrafficReport&) = delete;
  TrafficReport& operator=(const TrafficReport&) = delete;
  ~TrafficReport();

  [[nodiscard]] std::string path() const { return directory_ + "/traffic"; }
  [[nodiscard]] std::string summary() const;

 private:
  std::string directory_;
};

}  // namespace weft::tools
