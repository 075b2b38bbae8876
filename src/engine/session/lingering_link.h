#pragma once

#include <atomic>
#include <deque>

#include "transport/owned_frame.h"

namespace weft {

// A link that has outlived its session. It takes whatever the session still had to say, copying what the
// real link has no room for, and destroys itself when the peer has everything or has gone. It owes work
// all that time, so the progress thread sees it through.
class LingeringLink final : public Link, private LinkUser {
 public:
  explicit LingeringLink(std::unique_ptr<Link> link);

  ~LingeringLink() override {
    link_.reset();  // first, so that exit finds its traffic counted
    --outstanding_;
  }

  // How many the process has. It should not end before they do.
  static size_t outstanding() { return outstanding_; }

  // Never refuses.
  bool send(Bytes header, Bytes payload, bool more) override;
  // The farewell belongs to its poller from here on.
  static void leave_behind(std::unique_ptr<LingeringLink> farewell) noexcept;

 private:
  void finish() override;
  bool take_input() override { return false; }
  bool poll() override;
  void on_failure(const Failure& failure) noexcept override { on_end(failure); }

  void on_frame(Bytes /*header*/, Bytes /*payload*/) override {}
  void on_room() override { finish(); }
  void on_end(const Failure& cause) noexcept override;

  static inline std::atomic<size_t> outstanding_ = 0;

  std::unique_ptr<Link> link_;
  std::deque<OwnedFrame> backlog_;
  bool finished_ = false;
};

}  // namespace weft
