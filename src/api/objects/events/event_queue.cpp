#include "api/objects/events/event_queue.h"

#include "engine/wire/limits.h"
#include "runtime/blocking_wait.h"

namespace weft {

EventQueue::Room::Room() : event_(1) {
  static_assert(sizeof(Failure) <= limits::kConnectionDataSize);
  event_.front().bytes.reserve(sizeof(fi_eq_cm_entry) + limits::kConnectionDataSize);
}

EventQueue::EventQueue(Fabric& fabric, const fi_eq_attr& attr, void* context)
    : Object(FI_CLASS_EQ, context, fabric.log()),
      WaitSetMember(*this, attr.wait_obj, attr.wait_set),
      fabric_(fabric) {
  if ((attr.flags & ~(FI_WRITE | FI_AFFINITY)) != 0)
    fail(FI_EINVAL, "an event queue does not take the flags {:#x}", attr.flags);
  static constinit fi_ops_eq table{
      .size = sizeof table,
      .read = Entry<&EventQueue::read>::call,
      .readerr = Entry<&EventQueue::read_error>::call,
      .write = Entry<&EventQueue::write>::call,
      .sread = Entry<&EventQueue::read_waiting>::call,
      .strerror = [](fid_eq*, int code, const void* data, char* buffer, size_t room) {
        return describe_error(code, data, buffer, room);
      }};
  ops = &table;
  enter_set();
}

void EventQueue::push(Event event, Bytes first, Bytes second, Room room) {
  event.bytes = std::move(room.event_.front().bytes);
  for (const Bytes part : {first, second}) event.bytes.insert(event.bytes.end(), part.begin(), part.end());
  room.event_.front() = std::move(event);
  const std::lock_guard hold(mutex_);
  events_.splice(events_.end(), room.event_);
  if (events_.size() == 1) bell_.ring();
}

void EventQueue::erase(std::list<Event>::iterator event) noexcept {
  events_.erase(event);
  if (events_.empty()) bell_.clear();
}

void EventQueue::post(uint32_t type, const fi_eq_entry& entry) {
  push({.type = type, .subject = entry.fid, .essential = sizeof entry}, bytes_of(entry));
}

void EventQueue::post_connection_event(uint32_t type, struct fid* subject, InfoPtr info, Bytes user_data,
                                       Room room) {
  const std::array<void*, 2> entry{subject, info.get()};
  static_assert(sizeof entry == sizeof(fi_eq_cm_entry));
  push({.type = type, .subject = subject, .essential = sizeof entry, .info = std::move(info)},
       bytes_of(entry), user_data, std::move(room));
}

void EventQueue::post_error(const fi_eq_entry& entry, const Failure& cause, std::optional<Bytes> user_data,
                            Room room) {
  const fi_eq_err_entry error{entry.fid, entry.context, entry.data, cause.code(),
                              user_data ? -cause.code() : cause.code()};
  push({.subject = entry.fid, .error = error}, user_data.value_or(sentence_bytes(cause.what())), {},
       std::move(room));
}

InfoPtr EventQueue::forget(const struct fid* subject) noexcept {
  const std::lock_guard hold(mutex_);
  InfoList infos;
  for (auto next = events_.begin(); next != events_.end();) {
    const auto event = next++;
    if (event->subject != subject) continue;
    infos.append(std::move(event->info));
    erase(event);
  }
  return infos.take();
}

bool EventQueue::prepare_sleep() {
  const std::lock_guard hold(mutex_);
  return events_.empty();
}

ssize_t EventQueue::read(uint32_t* type, void* buffer, size_t room, uint64_t flags) {
  const std::lock_guard hold(mutex_);
  if (events_.empty()) return -FI_EAGAIN;
  Event& event = events_.front();
  if (event.error) return -FI_EAVAIL;
  if (room < event.essential)
    fail(FI_ETOOSMALL, "the next event needs a buffer of {} bytes, not {}", event.essential, room);
  const size_t size = std::min(room, event.bytes.size());
  if (size != 0)
    copy_bytes(&required(static_cast<std::byte*>(buffer), "the buffer"), Bytes(event.bytes).first(size));
  if (type != nullptr) *type = event.type;
  if ((flags & FI_PEEK) == 0) {
    std::ignore = event.info.release();  // now the program's
    erase(events_.begin());
  }
  return static_cast<ssize_t>(size);
}

ssize_t EventQueue::read_error(fi_eq_err_entry* entry, uint64_t flags) {
  required(entry, "the error entry");
  const std::lock_guard hold(mutex_);
  const auto event =
      std::find_if(events_.begin(), events_.end(), [](const Event& candidate) { return candidate.error; });
  if (event == events_.end()) return -FI_EAGAIN;
  std::memcpy(entry, &*event->error, offsetof(fi_eq_err_entry, err_data));
  // This struct has always had the size, but before 1.5 programs did not set it.
  if (fabric_->api_version < FI_VERSION(1, 5)) entry->err_data_size = 0;
  error_data_.hand_over(event->bytes, entry->prov_errno > 0, kApiVersion, *entry);
  if ((flags & FI_PEEK) == 0) erase(event);
  return sizeof *entry;
}

ssize_t EventQueue::write(uint32_t type, const void* buffer, size_t size, uint64_t /*flags*/) {
  if (buffer == nullptr && size != 0) fail(FI_EINVAL, "the event is null");
  push({.type = type, .essential = size}, bytes_at(buffer, size));
  return static_cast<ssize_t>(size);
}

ssize_t EventQueue::read_waiting(uint32_t* type, void* buffer, size_t room, int timeout, uint64_t flags) {
  require_wait_object();
  for (const Deadline deadline(timeout);;) {
    const ssize_t result = read(type, buffer, room, flags);
    if (result != -FI_EAGAIN || deadline.passed() ||
        sleep_until_readable({descriptor()}, deadline.time()) == Wakening::kSignal)
      return result;
  }
}

}  // namespace weft
