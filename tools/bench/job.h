// One operation on one provider, measured at some points by a client and a server.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "bench/measurement.h"
#include "bench/patterns.h"
#include "client/offer.h"
#include "client/process/processors.h"

namespace weft::tools {

enum class Operation : uint8_t {
  kTagged,
  kMessage,
  kWriteData,
  kWrite,
  kRead,
  kAtomic,
  kFetchAtomic,
  kBarrier,
  kBroadcast,
  kAllreduce,
  kMemcpy,
};

struct OperationFacts {
  std::string_view name;
  uint64_t caps;
  bool streams;  // has a rate and a bandwidth besides its latency
};

// Indexed by Operation.
inline constexpr auto kOperations = std::to_array<OperationFacts>({
    {"tagged", FI_TAGGED, true},
    {"msg", FI_MSG, true},
    {"writedata", FI_MSG | FI_RMA, true},
    {"write", FI_RMA, true},
    {"read", FI_RMA, true},
    {"atomic", FI_ATOMIC, true},
    {"fetch-atomic", FI_ATOMIC, true},
    {"barrier", FI_MSG | FI_COLLECTIVE, false},
    {"broadcast", FI_MSG | FI_COLLECTIVE, false},
    {"allreduce", FI_MSG | FI_COLLECTIVE, false},
    {"memcpy", FI_MSG, false},
});

inline const OperationFacts& facts_of(Operation operation) {
  return kOperations.at(static_cast<size_t>(operation));
}

inline constexpr uint32_t kDeepestQueue = 10'000'000;

struct BenchJob {
  Request request;  // its capabilities follow from the operation
  Operation operation = Operation::kTagged;
  std::vector<Point> points;
  Seconds run = Timer::kUsualRun;
  Seconds patience{30};
};

// The client's side: sends the job over the line and emits the seconds an operation takes at each point.
void run_job(const BenchJob& job, Line& line, const Measurement::Emit& emit);

// The server's side. Of the request, only the domain, the source address and the memory are its own.
void serve_job(Line& line, const Request& own);

// For a child: the parts of a request that each side has of its own, and a job with those.
void send_own_request(const Request& own, Line& line);
Request receive_own_request(Line& line);
void send_brief(const BenchJob& job, Line& line);
BenchJob receive_brief(Line& line);

// Both sides on this host.
Measurement start_job_here(const BenchJob& job, Processors processors);

// The offer for a request, or NotOffered.
Info offer_to_measure(const Request& request, const Line& line);

}  // namespace weft::tools
