#include "client/queues.h"

namespace weft::tools {
namespace {

constexpr size_t kLargestEvent = 4096;
constexpr size_t kLongestCause = 512;

std::string copy_of(const void* data, size_t size) {
  return data != nullptr ? std::string(static_cast<const char*>(data), size) : std::string();
}

// What fi_cq_strerror or fi_eq_strerror says about an error entry.
template <class Queue, class Entry>
std::string cause_of(const char* (*strerror)(Queue*, int, const void*, char*, size_t), Queue* queue,
                     const Entry& entry) {
  std::array<char, kLongestCause> room{};
  const char* cause = strerror(queue, entry.prov_errno, entry.err_data, room.data(), room.size());
  return cause != nullptr ? cause : "no detail";
}

Event read_error(fid_eq* queue, const Caller& call) {
  fi_eq_err_entry entry{};
  call("fi_eq_readerr", [&] {
    const ssize_t size = fi_eq_readerr(queue, &entry, 0);
    return error_unless(size > 0 && entry.err > 0, size);
  });
  return {.error = entry.err,
          .cause = cause_of(fi_eq_strerror, queue, entry),
          .subject = entry.fid,
          .context = entry.context,
          .data = copy_of(entry.err_data, entry.err_data_size)};
}

}  // namespace

ErrorEntry read_error(fid_cq* queue, const Caller& call) {
  ErrorEntry entry{};
  call("fi_cq_readerr", [&] {
    const ssize_t count = fi_cq_readerr(queue, &entry, 0);
    return error_unless(count == 1 && entry.err > 0, count);
  });
  entry.error_data = copy_of(entry.err_data, entry.err_data_size);
  entry.cause = cause_of(fi_cq_strerror, queue, entry);
  return entry;
}

std::optional<Event> read_event(fid_eq* queue, std::chrono::milliseconds timeout, const Caller& call) {
  alignas(fi_eq_cm_entry) std::array<char, kLargestEvent> bytes;
  const auto* entry = reinterpret_cast<const fi_eq_cm_entry*>(bytes.data());
  Event event;
  ssize_t size = 0;
  call("reading the event queue", [&] {
    size = timeout.count() == 0 ? fi_eq_read(queue, &event.type, bytes.data(), bytes.size(), 0)
                                : fi_eq_sread(queue, &event.type, bytes.data(), bytes.size(),
                                              static_cast<int>(timeout.count()), 0);
    const bool whole = size >= static_cast<ssize_t>(sizeof *entry);
    return error_unless(whole || size == -FI_EAGAIN || size == -FI_EAVAIL, size);
  });
  if (size == -FI_EAGAIN) return std::nullopt;
  if (size == -FI_EAVAIL) return read_error(queue, call);

  event.subject = entry->fid;
  if (event.type == FI_CONNREQ) event.info.reset(entry->info);
  if (event.type == FI_CONNREQ || event.type == FI_CONNECTED) {
    event.data.assign(bytes.data() + sizeof *entry, bytes.data() + size);
  } else if (event.type != FI_SHUTDOWN) {
    event.context = reinterpret_cast<const fi_eq_entry*>(bytes.data())->context;
  }
  return event;
}

}  // namespace weft::tools
