#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "api/info.h"
#include "api/objects/events/error_data.h"
#include "api/objects/events/wait_set.h"
#include "api/objects/fabric/fabric.h"
#include "base/os/doorbell.h"

namespace weft {

// Control events. Reading it makes no progress, because the progress thread does all the work that leads to
// an event. Its lock is taken last, so events may be posted from under any other.
class EventQueue final : public Object<EventQueue, fid_eq>, public WaitSetMember {
  struct Event;

 public:
  // The memory of one event. An event for which it was allocated early can be posted when memory has run out.
  class Room {
   public:
    Room();

   private:
    friend EventQueue;
    std::list<Event> event_;
  };

  static constexpr fi_log_subsys kSubsystem = FI_LOG_EQ;

  EventQueue(Fabric& fabric, const fi_eq_attr& attr, void* context);
  ~EventQueue() { leave_set(); }

  void post(uint32_t type, const fi_eq_entry& entry);
  void post_connection_event(uint32_t type, struct fid* subject, InfoPtr info, Bytes user_data,
                             Room room = Room());
  // With `user_data`, the entry carries that in place of the cause's sentence.
  void post_error(const fi_eq_entry& entry, const Failure& cause, std::optional<Bytes> user_data = {},
                  Room room = Room());
  // Drops the unread events about an object that is closing, and returns the infos that they held.
  InfoPtr forget(const struct fid* subject) noexcept;

  int control(int command, void* argument) { return control_waiting(command, argument); }
  bool has_news(uint64_t& /*seen*/) override { return !prepare_sleep(); }
  bool prepare_sleep() override;
  int descriptor() override { return bell_.descriptor(); }

 private:
  struct Event {
    uint32_t type = 0;
    const struct fid* subject = nullptr;
    // What a read returns, or an error's data.
    std::vector<std::byte> bytes;
    // A buffer that is shorter than this is refused.
    size_t essential = 0;
    InfoPtr info;
    std::optional<fi_eq_err_entry> error;
  };

  // Its bytes are `first` and then `second`.
  void push(Event event, Bytes first, Bytes second = {}, Room room = Room());
  void erase(std::list<Event>::iterator event) noexcept;

  ssize_t read(uint32_t* type, void* buffer, size_t room, uint64_t flags);
  ssize_t read_error(fi_eq_err_entry* entry, uint64_t flags);
  ssize_t write(uint32_t type, const void* buffer, size_t size, uint64_t flags);
  ssize_t read_waiting(uint32_t* type, void* buffer, size_t room, int timeout, uint64_t flags);

  Use<Fabric> fabric_;
  // Readable exactly while there are events.
  Doorbell bell_;
  std::mutex mutex_;
  std::list<Event> events_;
  ErrorData error_data_;
};

}  // namespace weft
