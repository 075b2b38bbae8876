#include "bench/bench.h"

#include <cmath>
#include <limits>

#include "base/text.h"
#include "bench/remote.h"
#include "bench/results.h"
#include "bench/scale.h"
#include "client/arguments/sizes.h"
#include "client/gpu.h"
#include "client/library.h"

namespace weft::tools {
namespace {

constexpr size_t kLargestOfAll = 16 << 20;

using Names = std::vector<std::string>;

Names or_default(const Names& given, const Names& usual) { return given.empty() ? usual : given; }

size_t index_of(std::string_view typed, std::span<const std::string_view> names, const char* kind) {
  std::string known;
  for (size_t i = 0; i < names.size(); ++i) {
    if (same_ignoring_case(trim(typed), names[i])) return i;
    known += fmt::format(" {}", names[i]);
  }
  fail(FI_EINVAL, "unknown {} '{}'; choose from{}", kind, typed, known);
}

std::vector<Operation> parse_operations(const Names& typed) {
  std::vector<std::string_view> names;
  for (const OperationFacts& facts : kOperations) names.push_back(facts.name);
  names.emplace_back("all");

  std::vector<Operation> operations;
  for (const std::string& name : typed) {
    const size_t index = index_of(name, names, "operation");
    for (size_t i = 0; i < kOperations.size(); ++i) {
      if (i == index || names[index] == "all") operations.push_back(static_cast<Operation>(i));
    }
  }
  return operations;
}

std::vector<size_t> parse_sizes(const Names& typed) {
  std::vector<size_t> sizes;
  for (const std::string& text : typed) {
    if (text != "all") {
      sizes.push_back(parse_size(text));
      continue;
    }
    for (size_t size = sizeof(uint64_t); size <= kLargestOfAll; size *= 2) sizes.push_back(size);
  }
  return sizes;
}

bool has_pattern(Operation operation, Pattern pattern) {
  if (pattern == Pattern::kLatency) return true;
  return pattern == Pattern::kStream ? facts_of(operation).streams : operation == Operation::kTagged;
}

// What all jobs of this run share.
BenchJob common_job(const BenchOptions& options) {
  constexpr auto kEndpointNames = std::to_array<std::string_view>({"rdm", "msg"});
  constexpr std::array kEndpointTypes{FI_EP_RDM, FI_EP_MSG};
  constexpr auto kThreadingNames = std::to_array<std::string_view>({"domain", "completion", "safe"});
  constexpr std::array kThreadingModels{FI_THREAD_DOMAIN, FI_THREAD_COMPLETION, FI_THREAD_SAFE};

  BenchJob job;
  job.request.domain = options.domain;
  job.request.source = options.address;
  job.request.on_device = options.on_device;
  job.request.type = kEndpointTypes[index_of(options.endpoint, kEndpointNames, "endpoint type")];
  job.request.threading = kThreadingModels[index_of(options.threading, kThreadingNames, "threading model")];
  job.request.send_flags = options.delivery_complete ? FI_DELIVERY_COMPLETE : 0;
  job.run = Seconds(options.run_milliseconds / 1000);
  job.patience = Seconds(options.time_limit);
  return job;
}

std::vector<BenchJob> plan(const BenchOptions& options) {
  const std::vector<size_t> sizes = parse_sizes(or_default(options.sizes, {"8", "1k", "64k", "1m"}));
  std::vector<Pattern> patterns;
  for (const std::string& name : or_default(options.patterns, {"latency", "stream"})) {
    patterns.push_back(static_cast<Pattern>(index_of(name, kPatternNames, "pattern")));
  }
  const bool shm_reaches = options.server.empty() && same_ignoring_case(options.endpoint, "rdm");

  std::vector<BenchJob> jobs;
  for (const std::string& provider :
       or_default(options.providers, shm_reaches ? Names{"shm", "tcp"} : Names{"tcp"})) {
    for (const Operation operation : parse_operations(or_default(options.operations, {"tagged"}))) {
      BenchJob job = common_job(options);
      job.request.provider = trim(provider);
      job.operation = operation;
      for (const size_t size : operation == Operation::kBarrier ? std::vector<size_t>{0} : sizes) {
        for (const Pattern pattern : patterns) {
          if (has_pattern(operation, pattern)) job.points.push_back({size, options.depth, pattern});
        }
      }
      if (!job.points.empty()) jobs.push_back(std::move(job));
    }
  }
  return jobs;
}

// One size's figures; those not measured are NaN.
class Row {
 public:
  Row() { seconds_.fill(std::numeric_limits<double>::quiet_NaN()); }

  static std::string heading(bool with_matching) {
    return fmt::format("{:<13} {:<12}{:>9}{:>13}{:>11}{:>16}{}", "provider", "operation", "bytes",
                       "latency us", "rate M/s", "bandwidth GB/s",
                       with_matching ? "    posted us  unexpected us" : "");
  }

  void set(Pattern pattern, double seconds) {
    seconds_[static_cast<size_t>(pattern)] = seconds;
    empty_ = false;
  }

  void add_to(Results& results, const BenchJob& job, uint64_t bytes, bool with_matching) const {
    if (empty_) return;
    const auto [latency, stream, posted, unexpected] = seconds_;
    const double rate = 1e-6 / stream;
    const double bandwidth = 1e-9 * static_cast<double>(bytes) / stream;
    const std::string_view operation = facts_of(job.operation).name;

    std::string text = fmt::format("{:<13} {:<12}{:>9}{:>13}{:>11}{:>16}", job.request.provider, operation,
                                   bytes, cell(latency * 1e6), cell(rate), cell(bandwidth));
    if (with_matching) text += fmt::format("{:>13}{:>15}", cell(posted * 1e6), cell(unexpected * 1e6));
    results.add(text, {{"provider", job.request.provider},
                       {"operation", operation},
                       {"bytes", bytes},
                       {"latency_us", latency * 1e6},
                       {"rate_mps", rate},
                       {"bandwidth_gbps", bandwidth},
                       {"posted_us", posted * 1e6},
                       {"unexpected_us", unexpected * 1e6}});
  }

 private:
  static std::string cell(double value) { return std::isnan(value) ? "-" : fmt::format("{:.3f}", value); }

  std::array<double, kPatternNames.size()> seconds_{};
  bool empty_ = true;
};

void collect(Measurement measurement, const BenchJob& job, const std::string& subject, bool with_matching,
             Results& results) {
  Row row;
  for (size_t i = 0; i < job.points.size(); ++i) {
    const Point& point = job.points[i];
    results.begin_step(fmt::format("{}, {} bytes", subject, point.bytes));
    if (const std::optional<double> seconds = measurement.next()) row.set(point.pattern, *seconds);
    if (i + 1 == job.points.size() || job.points[i + 1].bytes != point.bytes) {
      std::exchange(row, Row()).add_to(results, job, point.bytes, with_matching);
    }
  }
  measurement.finish();
}

int run_jobs(const BenchOptions& options, Processors processors) {
  const std::vector<BenchJob> jobs = plan(options);
  size_t steps = 0;
  bool with_matching = false;
  for (const BenchJob& job : jobs) {
    steps += job.points.size();
    for (const Point& point : job.points) with_matching |= point.pattern >= Pattern::kPosted;
  }

  std::string library = describe_library();
  std::optional<RemoteServer> remote;
  if (!options.server.empty()) {
    remote.emplace(options.server, options.port);
    library += fmt::format(", and on {}: {}", options.server, remote->library());
  }

  Results results(options.json, library, Row::heading(with_matching), steps);
  size_t steps_done = 0;
  for (const BenchJob& job : jobs) {
    const std::string subject = fmt::format("{} {}", job.request.provider, facts_of(job.operation).name);
    results.attempt(subject, [&] {
      collect(remote ? remote->start(job, processors.client) : start_job_here(job, processors), job, subject,
              with_matching, results);
    });
    results.skip_to(steps_done += job.points.size());
  }
  return results.finish();
}

}  // namespace

int run_bench(const BenchOptions& options) {
  const Processors processors = options.processors.empty()
                                    ? Processors::first_allowed()
                                    : Processors{options.processors.front(), options.processors.back()};
  if (options.on_device) name_first_gpu();
  if (options.listen) {
    serve_client(options.port, common_job(options).request, processors.server);
    return EXIT_SUCCESS;
  }
  if (options.scale) {
    return run_scale({common_job(options), processors, or_default(options.providers, {"shm", "tcp"}),
                      options.peers, options.json});
  }
  return run_jobs(options, processors);
}

}  // namespace weft::tools
