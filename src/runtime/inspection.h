// The process's side of `weft inspect` and of `weft run --report`.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "base/log/outline.h"
#include "runtime/inspection_socket.h"
#include "runtime/worker.h"
#include "transport/traffic.h"

namespace weft {

// Belongs to the progress thread, whose thread answers.
class Inspection {
 public:
  // Shows an endpoint in snapshots. Make it once the endpoint is whole and destroy it first, both without
  // the endpoint's lock. `describe` is called with that lock, and adds one item to a list.
  class Exhibit : public Listed<> {
   public:
    Exhibit(WorkerMember& member, std::function<void(Outline&)> describe);
    Exhibit(const Exhibit&) = delete;
    Exhibit& operator=(const Exhibit&) = delete;
    ~Exhibit();

   private:
    friend Inspection;

    Inspection& inspection_;
    WorkerMember& member_;
    std::function<void(Outline&)> describe_;
  };

  // Has `epoll` report questions with this object as the cookie. A process that cannot listen runs on.
  explicit Inspection(const Epoll& epoll) noexcept;

  // Answers one question, if there is one.
  void answer() noexcept;

  // Appends this process's traffic to the file that the settings name, if any. Its links must be gone.
  void record_traffic() const noexcept;

 private:
  static bool describe_unless_locked(Exhibit& exhibit, Outline& outline);
  std::string snapshot(Outline::Format format);
  // Over links that have closed, leaving out what was inherited through fork.
  [[nodiscard]] std::vector<Traffic> own_past_traffic() const;

  std::optional<InspectionSocket> socket_;
  const decltype(past_traffic()) inherited_ = past_traffic();
  // Taken before any worker's lock.
  std::mutex mutex_;
  List<Exhibit> exhibits_;
};

}  // namespace weft
