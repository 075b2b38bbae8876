#include "bench/scale.h"

#include "bench/results.h"
#include "bench/scale_experiments.h"
#include "client/library.h"

namespace weft::tools {
namespace {

// The figures of one provider.
class ScaleRun {
 public:
  // Besides one for each number of peers.
  static constexpr size_t kFixedSteps = 7;

  ScaleRun(const ScaleOptions& options, const std::string& provider, Results& results)
      : setup_{options.job, options.processors}, results_(results) {
    setup_.job.request.provider = provider;
  }

  void start_up() {
    step("start-up", [&] {
      std::array<double, 5> runs{};
      for (double& run : runs) run = take<1>(time_start_up)[0];
      std::sort(runs.begin(), runs.end());
      add("start-up to first message", runs[runs.size() / 2] * 1e3, "ms");
    });
  }

  void quiet_peers(uint32_t count) {
    step(fmt::format("{} quiet peers", count), [&] {
      const auto [alone, crowded, bytes] =
          take<3>([&](const Setup& setup, const Emit& emit) { measure_quiet_peers(setup, count, emit); });
      add(fmt::format("latency among {} quiet peers", count), crowded * 1e6, "us");
      add(fmt::format("latency among {} quiet peers / alone", count), crowded / alone, "times");
      add(fmt::format("resident memory a peer, of {}", count), bytes / 1024, "KiB");
    });
  }

  void addresses() {
    step("addresses", [&] {
      const auto [seconds, bytes] = take<2>(measure_million_addresses);
      add("inserting a million addresses", seconds, "s");
      add("resident memory an address", bytes, "bytes");
    });
  }

  void matching(Pattern pattern, std::string_view name) {
    step(fmt::format("{} matching", name), [&] {
      BenchJob job = setup_.job;
      job.points = {{sizeof(uint64_t), kShallow, pattern}, {sizeof(uint64_t), kDeep, pattern}};
      const auto [shallow, deep] = gather<2>(start_job_here(job, setup_.processors));
      add(fmt::format("{} match at depth {}", name, kShallow), shallow * 1e6, "us");
      add(fmt::format("{} match at depth {} / {}", name, kDeep, kShallow), deep / shallow, "times");
    });
  }

  void masks() {
    constexpr uint32_t kFew = 15;
    step("many masks", [&] {
      const auto receive_among = [&](uint32_t masks) {
        return take<1>([&](const Setup& setup, const Emit& emit) {
          time_masked_receives(setup, kDeep, masks, emit);
        })[0];
      };
      const double few = receive_among(kFew);
      add(fmt::format("unexpected match among {} masks", kFew), few * 1e6, "us");
      add(fmt::format("unexpected match among {} masks / {}", 10 * kFew, kFew),
          receive_among(10 * kFew) / few, "times");
    });
  }

  void cancelling() {
    step("cancelling", [&] {
      const auto cancel_at = [&](uint32_t depth) {
        return take<1>([&](const Setup& setup, const Emit& emit) { time_cancelling(setup, depth, emit); })[0];
      };
      const double shallow = cancel_at(kShallow);
      add(fmt::format("cancel at depth {}", kShallow), shallow * 1e6, "us");
      add(fmt::format("cancel at depth {} / {}", kDeep, kShallow), cancel_at(kDeep) / shallow, "times");
    });
  }

  void crowded_ring() {
    step("crowded ring", [&] {
      const auto [hop, longest_lap] = take<2>(measure_crowded_ring);
      add(fmt::format("ring of {} ranks on 2 cores, a hop", kRingRanks), hop * 1e6, "us");
      add(fmt::format("ring of {} ranks on 2 cores, longest lap", kRingRanks), longest_lap * 1e3, "ms");
    });
  }

 private:
  static constexpr uint32_t kShallow = 1000;
  static constexpr uint32_t kDeep = 100'000;

  void step(const std::string& name, const std::function<void()>& measure) {
    const std::string subject = fmt::format("{} {}", setup_.job.request.provider, name);
    results_.begin_step(subject);
    results_.attempt(subject, measure);
  }

  template <size_t kCount>
  static std::array<double, kCount> gather(Measurement measurement) {
    std::array<double, kCount> figures{};
    for (double& figure : figures) figure = measurement.next().value();
    measurement.finish();
    return figures;
  }

  template <size_t kCount>
  std::array<double, kCount> take(const std::function<void(const Setup&, const Emit&)>& experiment) {
    return gather<kCount>({setup_.job.patience, [&](const Emit& emit) { experiment(setup_, emit); }});
  }

  void add(std::string_view figure, double value, std::string_view unit) {
    const std::string& provider = setup_.job.request.provider;
    results_.add(fmt::format("{:<13} {:<41}{:>10.3f} {}", provider, figure, value, unit),
                 {{"provider", provider}, {"figure", figure}, {"value", value}, {"unit", unit}});
  }

  Setup setup_;
  Results& results_;
};

}  // namespace

int run_scale(const ScaleOptions& options) {
  Results results(options.json, describe_library(),
                  fmt::format("{:<13} {:<41}{:>10}", "provider", "figure", "value"),
                  options.providers.size() * (ScaleRun::kFixedSteps + options.peers.size()));
  for (const std::string& provider : options.providers) {
    ScaleRun scale_run(options, provider, results);
    scale_run.start_up();
    for (const uint32_t count : options.peers) scale_run.quiet_peers(count);
    scale_run.addresses();
    scale_run.matching(Pattern::kPosted, "posted");
    scale_run.matching(Pattern::kUnexpected, "unexpected");
    scale_run.masks();
    scale_run.cancelling();
    scale_run.crowded_ring();
  }
  return results.finish();
}

}  // namespace weft::tools
