// One libfabric endpoint with all that it needs, on any provider.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "client/control/line.h"
#include "client/domain.h"
#include "client/gpu.h"
#include "client/payload.h"
#include "client/queues.h"

namespace weft::tools {

// Counts operations instead of tracking them: post some, then drain. No wait lasts beyond the line's
// patience or the life of the process at its other end.
class Endpoint {
 public:
  struct Capacity {
    size_t bytes = 0;        // of the one registered buffer
    size_t operations = 0;   // posted between two drains
    bool on_device = false;  // whether that buffer lies in the first GPU's memory
  };

  // What RMA needs to reach the start of a buffer.
  struct Window {
    uint64_t address = 0;
    uint64_t key = 0;
  };

  // A connectionless endpoint is usable at once, a connected one after connect().
  Endpoint(Info info, Capacity capacity, Line& line);

  // Joins this endpoint to the one at the other end of the line.
  void connect(Side side);
  [[nodiscard]] std::string name() const { return name_of(&get()->fid, Throwing()); }
  fi_addr_t insert(const std::string& name) { return domain_.insert_in_place(addresses_, name); }

  [[nodiscard]] const fi_info& info() const { return *domain_.info; }
  [[nodiscard]] fid_ep* get() const { return domain_.ep; }
  [[nodiscard]] fid_av* addresses() const { return addresses_; }
  [[nodiscard]] std::byte* buffer() const { return buffer_; }
  [[nodiscard]] bool on_device() const { return device_memory_ != nullptr; }
  [[nodiscard]] void* descriptor() const { return descriptor_; }
  [[nodiscard]] fi_addr_t peer() const { return peer_; }
  [[nodiscard]] const Window& peer_window() const { return peer_window_; }

  // These reach the buffer wherever it lies.
  void fill(Extent extent, size_t seed = 0) const;
  void clear(Extent extent) const;
  void verify(Extent extent) const;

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
    const auto count = [this](const fi_cq_tagged_entry& entry, fi_addr_t /*source*/) {
      if (entry.op_context != nullptr) {
        ++completed_;
      } else {
        --arrivals_due_;
      }
    };
    if (read_completions(completions_, {}, Throwing(), count, fail_operation)) {
      watchdog_.progressed = true;
    } else if (++watchdog_.empty_polls % kPollsPerCheck == 0) [[unlikely]] {
      check_watchdog();
    }
  }

  // Makes progress once without expecting any, for a side that only serves the other.
  void serve() {
    watchdog_.progressed = true;
    poll();
  }

  // Waits for the next event, which must be of this kind. A connection request comes with an fi_info.
  Info await_event(uint32_t kind);

 private:
  static constexpr unsigned kPollsPerCheck = 1024;

  struct Throwing {
    template <class AnyCall>
    void operator()(const char* name, const AnyCall& call) const {
      require(call(), name);
    }
  };

  struct Watchdog {
    unsigned empty_polls = 0;
    bool progressed = true;
    Clock::time_point quiet_since;
  };

  void open_endpoint(fi_info& info);
  void register_buffer();
  [[nodiscard]] std::span<std::byte> host_part(Extent extent) const {
    return {host_memory_.get() + extent.offset, extent.size};
  }
  void copy_to_device(Extent extent) const;
  void accept_connection();
  void request_connection();
  void check_watchdog();
  [[noreturn]] static void fail_operation(const ErrorEntry& entry);

  Line& line_;
  size_t buffer_size_;
  // Beside device memory, it is where the processor sees copies of that.
  Pages host_memory_;
  Gpu::Memory device_memory_;
  std::byte* buffer_;
  std::vector<fi_context2> contexts_;

  // After the memory, which must outlive its objects.
  Domain domain_;
  fid_eq* events_ = nullptr;
  fid_av* addresses_ = nullptr;
  fid_cq* completions_ = nullptr;
  fid_mr* region_ = nullptr;

  void* descriptor_ = nullptr;
  fi_addr_t peer_ = FI_ADDR_UNSPEC;
  Window peer_window_;
  size_t posted_ = 0;
  size_t completed_ = 0;
  ptrdiff_t arrivals_due_ = 0;  // negative when arrivals come before they are expected
  Watchdog watchdog_;
};

}  // namespace weft::tools
