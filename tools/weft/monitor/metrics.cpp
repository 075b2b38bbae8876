#include "weft/monitor/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "weft/monitor/activity.h"

namespace weft::tools {
namespace {

std::string metric_label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : printable(value)) {
    if (letter == '\\' || letter == '"') text += '\\';
    text += letter;
  }
  return text + '"';
}

// The format wants the samples of a metric together, behind its description.
class Exposition {
 public:
  // The name tells a counter from a gauge.
  void add(std::string_view name, std::string_view help, std::string_view labels, auto value) {
    auto metric = std::ranges::find(metrics_, name, &Metric::name);
    if (metric == metrics_.end()) {
      metric =
          metrics_.insert(metric, {name, fmt::format("# HELP weft_{0} {1}\n# TYPE weft_{0} {2}\n", name, help,
                                                     name.ends_with("_total") ? "counter" : "gauge")});
    }
    metric->text +=
        fmt::format("weft_{}{} {}\n", name, labels.empty() ? "" : fmt::format("{{{}}}", labels), value);
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const Metric& metric : metrics_) all += metric.text;
    return all;
  }

 private:
  struct Metric {
    std::string_view name;
    std::string text;
  };

  std::vector<Metric> metrics_;
};

void add_samples(const Snapshot& snapshot, const std::string& labels, Exposition& out) {
  const Activity activity = activity_of(snapshot);
  for (const auto& [transport, bytes] : activity.by_transport) {
    const std::string with_transport = labels + "," + metric_label("transport", transport);
    out.add("sent_bytes_total", "Bytes sent, with headers.", with_transport, bytes.sent);
    out.add("received_bytes_total", "Bytes received, with headers.", with_transport, bytes.received);
  }
  out.add("unexpected_messages_total", "Messages that came before their receive.", labels,
          activity.unexpected_total);
  out.add("resumed_connections_total", "Connections that broke and were resumed.", labels, activity.resumed);
  out.add("links", "Open links to peers.", labels, activity.peers);
  out.add("pending_sends", "Sends, RMA and atomics that have not completed.", labels, activity.pending_sends);
  out.add("posted_receives", "Receives that wait for a message.", labels, activity.posted_receives);
  out.add("unmatched_messages", "Messages that wait for a receive.", labels, activity.unexpected_messages);
  if (const auto age = activity.last_poll_age_s)
    out.add("last_poll_age_seconds", "Time since the program last read a queue or a counter.", labels, *age);
  out.add("cpu_seconds_total", "Processor time that the process has used.", labels, snapshot.cpu_s);
  out.add("start_time_seconds", "When it opened its first domain, in Unix time.", labels,
          snapshot.started_at);
  if (const auto& counts = activity.counts) {
    out.add("sent_messages_total", "Sends and writes, under weft run --report.", labels, counts->messages);
    out.add("sent_payload_bytes_total", "Their bytes, without headers.", labels, counts->bytes);
    out.add("waited_seconds_total", "Time spent waiting for peers, under weft run --report.", labels,
            counts->waited);
  }
}

}  // namespace

std::string render_metrics(std::span<const Member> members) {
  Exposition out;
  out.add("processes", "Processes of this host that are on Weft.", "", members.size());
  for (const Member& member : members) {
    const std::string labels =
        fmt::format("{},{},{},{}", metric_label("job", member.job_name()),
                    metric_label("rank", member.rank ? std::to_string(*member.rank) : ""),
                    metric_label("pid", std::to_string(member.pid)), metric_label("program", member.program));
    out.add("up", "Whether the process answered.", labels, member.snapshot ? 1 : 0);
    if (member.snapshot) add_samples(*member.snapshot, labels, out);
  }
  return out.text();
}

int run_metrics(const MetricsOptions& options) {
  const std::chrono::duration<double> time_limit(options.time_limit);
  fmt::print("{}", render_metrics(survey_this_host(std::chrono::duration_cast<Clock::duration>(time_limit))));
  return EXIT_SUCCESS;
}

}  // namespace weft::tools
