#pragma once

#include <rdma/fi_eq.h>

#include "api/objects/object.h"

namespace weft {

class WaitSet;

// What queues, counters and wait sets have in common: a program can sleep until they have news.
class Waitable {
 public:
  Waitable(const Waitable&) = delete;
  Waitable& operator=(const Waitable&) = delete;

  // Makes progress, and says whether there is something to read.
  virtual bool has_news() = 0;
  // False if there is news. Otherwise descriptor() turns readable when there may be.
  virtual bool prepare_sleep() = 0;
  virtual int descriptor() = 0;

  // The object's count of users.
  [[nodiscard]] std::atomic<size_t>& use_count() const { return use_count_; }
  // Throws if it was opened with FI_WAIT_NONE.
  void require_wait_object() const;

 protected:
  Waitable(std::atomic<size_t>& use_count, fi_wait_obj kind, fid_wait* set);
  ~Waitable();

  // A derived class enters its wait set when it is complete, and leaves before it comes apart.
  void enter_set();
  void leave_set() noexcept;
  // FI_GETWAIT and FI_GETWAITOBJ.
  int control_waiting(int command, void* argument);

 private:
  std::atomic<size_t>& use_count_;
  fi_wait_obj kind_;
  Use<WaitSet> set_;
};

// Throws unless `object` is one of ours.
Waitable& waitable_of(struct fid* object);

}  // namespace weft
