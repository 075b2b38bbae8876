#include "runtime/inspection.h"

#include <fmt/format.h>

#include <thread>

#include "base/config/job_identity.h"
#include "base/config/settings.h"
#include "base/event/post_time.h"
#include "base/log/log.h"
#include "base/os/file.h"
#include "base/os/host.h"
#include "base/os/process.h"
#include "engine/memory/device_traffic.h"
#include "transport/accept/headroom.h"

namespace weft {
namespace {

// For all locks of one snapshot together. Meanwhile the progress thread does none of its other work.
constexpr auto kLockPatience = std::chrono::milliseconds(500);
constexpr auto kBetweenTries = std::chrono::microseconds(20);

void warn_of_current_failure() noexcept { kCoreLog.warn(FI_LOG_CORE, "{}", Failure::current().what()); }

}  // namespace

Inspection::Entry::Entry(Inspection& inspection, Worker::Member& member, Describe describe)
    : inspection_(inspection), member_(member), describe_(std::move(describe)) {
  PostTime::read_clock();  // for what is posted before the first progress call
  const std::lock_guard hold(inspection_.mutex_);
  inspection_.entries_.push_back(*this);
}

Inspection::Entry::~Entry() {
  const std::lock_guard hold(inspection_.mutex_);
  unlink();
}

Inspection::Inspection(const WatchSet& watched) noexcept {
  try {
    if (job_identity().rank) libraries_ = fmt::format("{}", fmt::join(loaded_library_names(), " "));
    if (!settings().inspect) return;
    if (const int questions = listener_.open(); questions >= 0)
      watched.watch(questions, Readiness::kReadable, this);
  } catch (const std::exception&) {
    listener_ = {};
    warn_of_current_failure();
  }
}

void Inspection::answer() noexcept try {
  using Format = InspectionListener::Format;
  listener_.answer([this](Format format) {
    return snapshot(format == Format::kText ? Outline::Format::kText : Outline::Format::kJson,
                    format == Format::kJsonWithContacts ? Contacts::kAllWithKey : Contacts::kNone);
  });
} catch (const std::exception&) {
  warn_of_current_failure();
}

bool Inspection::Entry::describe_unless_locked(Outline& outline, Contacts contacts) const {
  const TryWorkerLock lock(member_);
  if (!lock) return false;
  describe_(outline, contacts);
  return true;
}

std::string Inspection::Entry::snapshot(Contacts contacts, std::string_view event) const {
  Outline outline(Outline::Format::kJson);
  if (!event.empty()) outline.fields({{"event", event}});
  inspection_.describe_process(outline);
  outline.begin_list("endpoints");
  describe_(outline, contacts);
  return std::move(outline).finish();
}

void Inspection::describe_process(Outline& outline) const {
  using Seconds = std::chrono::duration<double>;
  PostTime::read_clock();
  const Seconds uptime = Clock::now() - started_at_;
  outline.fields(
      {{"pid", process_id()},
       {"program", program_name()},
       {"weft", WEFT_VERSION},
       {"host", host_name()},
       {"started_at", Seconds(std::chrono::system_clock::now().time_since_epoch() - uptime).count()},
       {"uptime_s", uptime.count()},
       {"cpu_s", Seconds(process_processor_time()).count()}});
  const JobIdentity& identity = job_identity();
  if (!identity.job.empty()) outline.fields({{"job", identity.job}});
  if (identity.ranks) outline.fields({{"ranks", *identity.ranks}});
  if (identity.rank)
    outline.fields({{"rank", *identity.rank}, {"launcher", identity.launcher}, {"libraries", libraries_}});
  if (const auto lacking = what_connections_wait_for(); !lacking.empty())
    outline.fields({{"new_connections_wait_for", fmt::format("{}", fmt::join(lacking, ", "))}});
  device_traffic::describe(outline);
}

std::string Inspection::snapshot(Outline::Format format, Contacts contacts) {
  Outline outline(format);
  describe_process(outline);
  outline.begin_list("endpoints");
  const auto deadline = Clock::now() + kLockPatience;
  size_t busy = 0;
  for (const std::lock_guard hold(mutex_); Entry & entry : entries_) {
    while (!entry.describe_unless_locked(outline, contacts)) {
      if (Clock::now() >= deadline) {
        ++busy;
        break;
      }
      std::this_thread::sleep_for(kBetweenTries);
    }
  }
  outline.end();
  if (busy != 0) outline.fields({{"endpoints_locked_by_a_call", busy}});

  outline.begin_list("closed_links");
  for (const Traffic& total : own_past_traffic()) {
    outline.row(
        {{"transport", total.transport}, {"bytes_sent", total.sent}, {"bytes_received", total.received}});
  }
  return std::move(outline).finish();
}

std::vector<Traffic> Inspection::own_past_traffic() const {
  std::vector<Traffic> own;
  const auto totals = past_traffic();
  for (size_t i = 0; i < totals.size(); ++i) {
    const Traffic since{totals[i].transport, totals[i].sent - inherited_[i].sent,
                        totals[i].received - inherited_[i].received};
    if (since.sent != 0 || since.received != 0) own.push_back(since);
  }
  return own;
}

void Inspection::record_traffic() const noexcept {
  try {
    const std::string& path = settings().traffic_file;
    if (path.empty()) return;
    std::string lines;
    for (const Traffic& total : own_past_traffic()) {
      lines += fmt::format("{} {} {} {}\n", process_id(), total.transport, total.sent, total.received);
    }
    // One append, so that the lines of different processes cannot mix.
    const std::string attempt = "cannot append to " + path;
    const Descriptor file(open_for_appending(path, 0600), attempt);
    if (!write_all(file.get(), lines)) fail_errno(attempt);
  } catch (const std::exception&) {
    warn_of_current_failure();
  }
}

}  // namespace weft
