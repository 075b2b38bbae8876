#include "bench/job.h"

#include <cstring>

#include "bench/collectives.h"
#include "bench/one_sided.h"
#include "client/arguments/sizes.h"
#include "client/messages.h"

namespace weft::tools {
namespace {

// The part of a job that has a fixed size.
struct JobHeader {
  uint64_t send_flags;
  double run_seconds;
  double patience_seconds;
  uint32_t type;
  uint32_t threading;
  uint32_t operation;
  uint32_t point_count;
};

void send_job(const BenchJob& job, Line& line) {
  line.send(JobHeader{job.request.send_flags, job.run.count(), job.patience.count(), job.request.type,
                      job.request.threading, static_cast<uint32_t>(job.operation),
                      static_cast<uint32_t>(job.points.size())});
  line.send_text(job.request.provider);
  for (const Point& point : job.points) line.send(point);
}

BenchJob receive_job(Line& line, const Request& own) {
  constexpr double kLongestSeconds = 86'400;
  const auto is_time = [](double seconds) { return seconds > 0 && seconds <= kLongestSeconds; };
  const auto header = line.receive<JobHeader>();
  if (header.operation >= kOperations.size() || header.type > FI_EP_RDM ||
      header.threading > FI_THREAD_ENDPOINT || !is_time(header.run_seconds) ||
      !is_time(header.patience_seconds)) {
    fail(FI_EINVAL, "the client sent a malformed job");
  }
  BenchJob job{own,
               static_cast<Operation>(header.operation),
               {},
               Seconds(header.run_seconds),
               Seconds(header.patience_seconds)};
  job.request.provider = line.receive_text();
  job.request.type = static_cast<fi_ep_type>(header.type);
  job.request.threading = static_cast<fi_threading>(header.threading);
  job.request.send_flags = header.send_flags;
  while (job.points.size() < header.point_count) {
    const Point& point = job.points.emplace_back(line.receive<Point>());
    if (point.bytes > kLargestSize || point.depth > kDeepestQueue)
      fail(FI_EINVAL, "the client asked for too much");
  }
  return job;
}

// Both sides learn whether both have an offer.
Info agree_on_offer(const BenchJob& job, Line& line) {
  Request request = job.request;
  request.caps = facts_of(job.operation).caps;
  Info offer;
  std::string obstacle;
  try {
    offer = offer_to_measure(request, line);
  } catch (const NotOffered& reason) {
    obstacle = reason.what();
  }
  const std::string their_obstacle = line.trade_text(obstacle);
  if (!obstacle.empty()) throw NotOffered(obstacle);
  if (!their_obstacle.empty()) throw NotOffered("on the other side: " + their_obstacle);
  return offer;
}

Endpoint::Capacity capacity_for(const BenchJob& job) {
  Endpoint::Capacity capacity{.on_device = job.request.on_device};
  for (const Point& point : job.points) {
    capacity.bytes = std::max(capacity.bytes, buffer_size_for(point.bytes));
    capacity.operations = std::max<size_t>(capacity.operations, std::max(point.depth, kDeepestWindow) + 1);
  }
  return capacity;
}

// The floor for any transfer: one copy within the client.
double measure_memcpy(Endpoint& endpoint, Timer& timer, size_t bytes) {
  return timer.time(endpoint, [&] {
    if (timer.serving()) return;
    std::byte* const to = endpoint.buffer() + second_part(bytes);
    if (endpoint.on_device()) return Gpu::first().copy(to, endpoint.buffer(), bytes);
    std::memcpy(to, endpoint.buffer(), bytes);
    asm volatile("" ::: "memory");  // or the compiler would keep only the last copy
  });
}

void run_side(const BenchJob& job, Line& line, Side side, const Measurement::Emit& emit) {
  line.set_patience(job.patience);
  Endpoint endpoint(agree_on_offer(job, line), capacity_for(job), line);
  endpoint.connect(side);
  std::optional<Group> group;
  if ((facts_of(job.operation).caps & FI_COLLECTIVE) != 0) group.emplace(endpoint);
  Timer timer(line, side, job.run);

  const auto measure = [&](const Point& point) -> std::optional<double> {
    if (point.bytes > endpoint.info().ep_attr->max_msg_size) return std::nullopt;
    switch (job.operation) {
      case Operation::kTagged: return measure_two_sided(TaggedMessages(endpoint), timer, point);
      case Operation::kMessage: return measure_two_sided(PlainMessages(endpoint), timer, point);
      case Operation::kWriteData: return measure_two_sided(NotifiedWrites(endpoint), timer, point);
      case Operation::kWrite: return measure_write(endpoint, timer, point);
      case Operation::kRead: return measure_read(endpoint, timer, point);
      case Operation::kAtomic: return measure_atomic(endpoint, timer, point);
      case Operation::kFetchAtomic: return measure_fetch_atomic(endpoint, timer, point);
      case Operation::kBarrier: return group->measure_barrier(timer);
      case Operation::kBroadcast: return group->measure_broadcast(timer, point.bytes);
      case Operation::kAllreduce: return group->measure_allreduce(timer, point.bytes);
      case Operation::kMemcpy: return measure_memcpy(endpoint, timer, point.bytes);
    }
    return std::nullopt;
  };
  for (const Point& point : job.points) {
    const std::optional<double> seconds = measure(point);
    timer.meet(endpoint);  // a figure counts only if the other side, too, found its data right
    emit(seconds);
  }
}

const Role kLocalServerRole("local-server", [](Line& line) {
  pin_to({line.receive<int>()});
  serve_job(line, receive_own_request(line));
});

const Role kLocalClientRole("local-client", [](Line& to_parent) {
  const BenchJob job = receive_brief(to_parent);
  const auto processors = to_parent.receive<Processors>();
  Measurement::report(to_parent, [&](const Measurement::Emit& emit) {
    Child server(kLocalServerRole);
    server.line().send(processors.server);
    send_own_request(job.request, server.line());
    pin_to({processors.client});
    run_job(job, server.line(), emit);
    if (!server.finish().well()) fail(FI_EOTHER, "the server's process failed");
  });
});

}  // namespace

void send_own_request(const Request& own, Line& line) {
  line.send_text(own.domain);
  line.send_text(own.source);
  line.send(own.on_device);
}

Request receive_own_request(Line& line) {
  return {.domain = line.receive_text(), .source = line.receive_text(), .on_device = line.receive<bool>()};
}

void send_brief(const BenchJob& job, Line& line) {
  send_own_request(job.request, line);
  send_job(job, line);
}

BenchJob receive_brief(Line& line) { return receive_job(line, receive_own_request(line)); }

Info offer_to_measure(const Request& request, const Line& line) {
  Discovery found = find_offer(request, line.local_address());
  if (!found.entries) throw NotOffered("not offered" + found.explanation());
  return std::move(found.entries);
}

void run_job(const BenchJob& job, Line& line, const Measurement::Emit& emit) {
  send_job(job, line);
  run_side(job, line, Side::kClient, emit);
}

void serve_job(Line& line, const Request& own) {
  try {
    run_side(receive_job(line, own), line, Side::kServer, [](std::optional<double> /*seconds*/) {});
  } catch (const NotOffered&) {
    // The client has the reason and reports it.
  }
}

Measurement start_job_here(const BenchJob& job, Processors processors) {
  return {job.patience, kLocalClientRole, [&](Line& line) {
            send_brief(job, line);
            line.send(processors);
          }};
}

}  // namespace weft::tools
