// Reading completion queues and event queues, for the tools, the conformance suite and the fault tests.
#pragma once

#include <rdma/fi_eq.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>

#include "client/caller.h"
#include "client/handles.h"

namespace weft::tools {

// An error entry. What err_data points to lasts only until the next read, so it is copied.
struct ErrorEntry : fi_cq_err_entry {
  std::string error_data;
  std::string cause;
};

// What an event queue gave: an event of some type, or an error.
struct Event {
  uint32_t type = 0;
  int error = 0;
  std::string cause;
  fid_t subject = nullptr;
  void* context = nullptr;
  Info info;         // of a connection request
  std::string data;  // a connection's user data, or an error's
};

struct Reading {
  std::chrono::milliseconds timeout{0};
  bool with_sources = false;  // only without a timeout
};

// Call after -FI_EAVAIL.
ErrorEntry read_error(fid_cq* queue, const Caller& call);

// One read of a queue with FI_CQ_FORMAT_TAGGED. Each entry goes to `on_success(entry, source)` or to
// `on_error(ErrorEntry)`. Returns whether there was any. `weft bench` times this, so `call` may be of a type
// that the compiler can see through.
template <class AnyCaller, class OnSuccess, class OnError>
[[gnu::always_inline]] inline bool read_completions(fid_cq* queue, Reading how, const AnyCaller& call,
                                                    OnSuccess on_success, OnError on_error) {
  constexpr size_t kBatch = 16;
  std::array<fi_cq_tagged_entry, kBatch> entries;  // too costly to clear
  std::array<fi_addr_t, kBatch> sources;
  ssize_t count = 0;
  call("reading the completion queue", [&] {
    if (how.timeout.count() != 0) {
      count = fi_cq_sread(queue, entries.data(), kBatch, nullptr, static_cast<int>(how.timeout.count()));
    } else if (how.with_sources) {
      count = fi_cq_readfrom(queue, entries.data(), kBatch, sources.data());
    } else {
      count = fi_cq_read(queue, entries.data(), kBatch);
    }
    return error_unless(count > 0 || count == -FI_EAGAIN || count == -FI_EAVAIL, count);
  });
  if (count == -FI_EAGAIN) return false;
  if (count == -FI_EAVAIL) [[unlikely]]
    on_error(read_error(queue, call));
  for (ssize_t i = 0; i < count; ++i)
    on_success(entries[i], how.with_sources ? sources[i] : FI_ADDR_NOTAVAIL);
  return true;
}

// One read of an event queue.
std::optional<Event> read_event(fid_eq* queue, std::chrono::milliseconds timeout, const Caller& call);

}  // namespace weft::tools
