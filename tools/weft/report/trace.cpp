#include "weft/report/trace.h"

#include <fmt/core.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <cmath>

namespace weft::tools {
namespace {

int64_t microseconds(double seconds) { return std::llround(std::max(0.0, seconds) * 1e6); }

class TraceWriter {
 public:
  TraceWriter() {
    json_.StartObject();
    field("displayTimeUnit", "ms");
    json_.Key("traceEvents");
    json_.StartArray();
  }

  void add(const JobReport& job, size_t index) {
    const JobReport::Process& process = job.processes[index];
    // Real pids repeat between hosts.
    ++pid_;
    name_track(
        "process_name", 0,
        fmt::format("{}: {} on {}", job.name(index), printable(process.program), printable(process.host)));
    event("M", "process_sort_index", 0, [&] { arguments([&] { field("sort_index", pid_); }); });
    name_track("thread_name", 0, "on Weft");
    slice(process.reported ? "running" : "running; did not report", 0, microseconds(process.start),
          microseconds(process.end));

    int64_t track = 0;
    int64_t previous_end = 0;
    for (const JobReport::Wait& wait : process.waits) {
      if (const auto own = static_cast<int64_t>(wait.endpoint) + 1; own != track) {
        track = own;
        previous_end = 0;
        name_track("thread_name", track, "waits");
      }
      // A viewer drops slices that overlap, as rounding could make these do.
      const int64_t start = std::max(previous_end, microseconds(wait.start));
      previous_end = std::max(start, microseconds(wait.start + wait.seconds));
      slice("waits for " + (wait.peer ? job.name(*wait.peer) : "a process outside the job"), track, start,
            previous_end);
    }
  }

  std::string finish() && {
    json_.EndArray();
    json_.EndObject();
    return fmt::format("{}\n", text_.GetString());
  }

 private:
  void field(const char* name, const std::string& text) {
    json_.Key(name);
    json_.String(text.c_str());
  }

  void field(const char* name, int64_t number) {
    json_.Key(name);
    json_.Int64(number);
  }

  template <class Fields>
  void event(const char* phase, const std::string& name, int64_t track, Fields fields) {
    json_.StartObject();
    field("ph", phase);
    field("name", name);
    field("pid", pid_);
    field("tid", kTracksOfAProcess * pid_ + track);
    fields();
    json_.EndObject();
  }

  template <class Fields>
  void arguments(Fields fields) {
    json_.Key("args");
    json_.StartObject();
    fields();
    json_.EndObject();
  }

  void name_track(const char* kind, int64_t track, const std::string& name) {
    event("M", kind, track, [&] { arguments([&] { field("name", name); }); });
  }

  void slice(const std::string& name, int64_t track, int64_t start, int64_t end) {
    event("X", name, track, [&] {
      field("ts", start);
      field("dur", end - start);
    });
  }

  // Viewers take a thread's number to be unique in the trace, as it is on a host.
  static constexpr int64_t kTracksOfAProcess = 1000;

  rapidjson::StringBuffer text_;
  rapidjson::Writer<rapidjson::StringBuffer> json_{text_};
  int64_t pid_ = 0;
};

}  // namespace

std::string render_trace(const Report& report) {
  TraceWriter trace;
  for (const JobReport& job : report.jobs) {
    for (size_t i = 0; i < job.processes.size(); ++i) trace.add(job, i);
  }
  return std::move(trace).finish();
}

}  // namespace weft::tools
