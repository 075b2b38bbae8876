// One libfabric endpoint with all that it needs, on any provider.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_eq.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "client/handles.h"
#include "client/line.h"
#include "client/payload.h"

namespace weft::tools {

// Counts operations instead of tracking them: post some, then drain. No wait lasts beyond the line's
// patience or the life of the process at its other end.
class Endpoint {
 public:
  struct Capacity {
    size_t bytes = 0;       // of the one registered buffer
    size_t operations = 0;  // posted between two drains
  };

  // What RMA needs to reach the start of a buffer.
  struct Window {
    uint64_t address = 0;
    uint64_t key = 0;
  };

  // A connectionless endpoint is usable at once, a connected one after connect().
  Endpoint(Info info, Capacity capacity, Line& line);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint();

  // Joins this endpoint to the one at the other end of the line.
  void connect(Side side);
  [[nodiscard]] std::string name() const { return name_of(&endpoint_->fid); }
  fi_addr_t insert(const std::string& name);

  [[nodiscard]] const fi_info& info() const { return *info_; }
  [[nodiscard]] fid_ep* get() const { return endpoint_.get(); }
  [[nodiscard]] fid_av* addresses() const { return addresses_.get(); }
  [[nodiscard]] std::byte* buffer() const { return buffer_.get(); }
  [[nodiscard]] void* descriptor() const { return descriptor_; }
  [[nodiscard]] fi_addr_t peer() const { return peer_; }
  [[nodiscard]] const Window& peer_window() const { return peer_window_; }

  // Repeats `call()`, which makes no completion, until the provider has room for it.
  template <class Call>
  void inject(const char* name, Call call) {
    ssize_t result = 0;
    while ((result = call()) == -FI_EAGAIN) [[unlikely]] poll();
    require(result, name);
    watchdog_.progressed = true;
  }

  // The same for `call(context)`, whose completion drain() awaits.
  template <class Call>
  void post(const char* name, Call call) {
    void* context = &contexts_.at(posted_++);
    inject(name, [&] { return call(context); });
  }

  // Has drain() await a remote write's completion too, which no posted operation stands for.
  void expect_arrival() { ++arrivals_due_; }

  [[nodiscard]] bool drained() const { return completed_ >= posted_ && arrivals_due_ <= 0; }

  void drain() {
    while (!drained()) poll();
    posted_ = completed_ = 0;
  }

  void poll() {
    std::array<fi_cq_tagged_entry, kBatch> entries;  // too costly to clear
    const ssize_t count = fi_cq_read(completions_.get(), entries.data(), entries.size());
    if (count <= 0) {
      if (count != -FI_EAGAIN) [[unlikely]]
        fail_completion(count);
      if (++watchdog_.empty_polls % kPollsPerCheck == 0) [[unlikely]]
        check_watchdog();
      return;
    }
    for (size_t i = 0; i < static_cast<size_t>(count); ++i) {
      if (entries[i].op_context != nullptr) {
        ++completed_;
      } else {
        --arrivals_due_;
      }
    }
    watchdog_.progressed = true;
  }

  // Makes progress once without expecting any, for a side that only serves the other.
  void serve() {
    watchdog_.progressed = true;
    poll();
  }

  // Waits for the next event, which must be of this kind. A connection request comes with an fi_info.
  Info await_event(uint32_t kind);

 private:
  static constexpr size_t kBatch = 16;
  static constexpr unsigned kPollsPerCheck = 1024;

  struct Watchdog {
    unsigned empty_polls = 0;
    bool progressed = true;
    Clock::time_point quiet_since;
  };

  static std::string name_of(fid* object);
  [[nodiscard]] bool has_mr_mode(int bit) const { return (info_->domain_attr->mr_mode & bit) != 0; }
  void open_endpoint(fi_info& info);
  void register_buffer();
  void accept_connection();
  void request_connection();
  void check_watchdog();
  [[noreturn]] void fail_completion(ssize_t result);

  Line& line_;
  Info info_;
  size_t buffer_size_;
  Pages buffer_;
  std::vector<fi_context2> contexts_;

  // Closed from last to first.
  Handle<fid_fabric> fabric_;
  Handle<fid_eq> events_;
  Handle<fid_pep> listener_;
  Handle<fid_domain> domain_;
  Handle<fid_av> addresses_;
  Handle<fid_cq> completions_;
  Handle<fid_mr> region_;
  Handle<fid_ep> endpoint_;

  void* descriptor_ = nullptr;
  fi_addr_t peer_ = FI_ADDR_UNSPEC;
  Window peer_window_;
  size_t posted_ = 0;
  size_t completed_ = 0;
  ptrdiff_t arrivals_due_ = 0;  // negative when arrivals come before they are expected
  Watchdog watchdog_;
};

}  // namespace weft::tools
