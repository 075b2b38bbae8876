// The process's side of the tools that look into it: `weft inspect`, `why`, `top`, `metrics` and `run`.
#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "base/log/outline.h"
#include "base/os/net/inspection_listener.h"
#include "runtime/worker.h"
#include "transport/traffic.h"

namespace weft {

// The progress thread owns it, and answers the questions.
class Inspection {
 public:
  // The contacts that a snapshot lists (runtime/reports/contact.h). They hold secrets, and with kAllWithKey
  // also the authorisation key, which must not leave the host.
  enum class Contacts { kNone, kOwn, kAll, kAllWithKey };
  using Describe = std::function<void(Outline&, Contacts)>;

  // Shows an endpoint in snapshots. Make it once the endpoint is whole and destroy it first, both without
  // the endpoint's lock. `describe` is called with that lock, and adds one item to a list.
  class Entry : public Listed<> {
   public:
    Entry(Inspection& inspection, Worker::Member& member, Describe describe);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

    bool describe_unless_locked(Outline& outline, Contacts contacts) const;
    // A snapshot in JSON with this endpoint alone, whose lock is held. `event` may be empty.
    [[nodiscard]] std::string snapshot(Contacts contacts, std::string_view event = {}) const;

   private:
    Inspection& inspection_;
    Worker::Member& member_;
    Describe describe_;
  };

  // Has `watched` report questions with this object as the cookie. A process that cannot listen runs on.
  explicit Inspection(const WatchSet& watched) noexcept;

  // Answers one question, if there is one.
  void answer() noexcept;

  // Appends this process's traffic to the file that the settings name, if any. Its links must be gone.
  void record_traffic() const noexcept;

 private:
  std::string snapshot(Outline::Format format, Contacts contacts);
  void describe_process(Outline& outline) const;
  // Over links that have closed, leaving out what was inherited through fork.
  [[nodiscard]] std::vector<Traffic> own_past_traffic() const;

  InspectionListener listener_;
  const Clock::time_point started_at_ = Clock::now();
  // They tell a tool which MPI this is. The loader's lock cannot be taken under an endpoint's.
  std::string libraries_;
  const decltype(past_traffic()) inherited_ = past_traffic();
  // Taken before any worker's lock.
  std::mutex mutex_;
  List<Entry> entries_;
};

}  // namespace weft
