// weft doctor.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::tools {

struct DoctorOptions {
  std::vector<std::string> programs;
  bool listen = false;
  std::string server;
  uint16_t port = 0;
  double time_limit = 5;
};

// Returns an exit status: 0 if no problem was found.
int run_doctor(const DoctorOptions& options);

}  // namespace weft::tools
