#pragma once

#include <functional>

#include "base/event/poller.h"

namespace weft {

// Accepts connections on a bound stream socket. When descriptors run out, the connections stay in the
// kernel's backlog and it tries again later.
class Listener final : public Task {
 public:
  using Handler = std::function<void(Descriptor)>;

  Listener(Poller& poller, Descriptor socket);

  void listen() const;
  void accept_with(Handler handler);
  void accept_waiting() noexcept;

 private:
  bool poll() override;
  bool on_ready(Readiness events) override;
  void on_timer() override;
  void on_failure(const Failure& failure) noexcept override;
  bool accept_one();

  Handler handler_;
  // Whether the present shortage has been logged.
  bool complained_ = false;
};

}  // namespace weft
