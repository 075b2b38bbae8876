// Jobs between two hosts. Each job has its own connection and its own process on the server.
#pragma once

#include <cstdint>
#include <string>

#include "bench/job.h"

namespace weft::tools {

inline constexpr uint16_t kJobPort = 47594;

// Serves the jobs of one client until it leaves. It listens on `own.source`, or on every interface.
void serve_client(uint16_t port, const Request& own, int processor);

class RemoteServer {
 public:
  RemoteServer(std::string host, uint16_t port);

  // Which libfabric the server runs.
  [[nodiscard]] const std::string& library() const { return library_; }

  Measurement start(const BenchJob& job, int processor);

 private:
  std::string host_;
  uint16_t port_;
  Line session_;
  std::string library_;
};

}  // namespace weft::tools
