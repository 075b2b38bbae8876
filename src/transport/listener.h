#pragma once

#include <functional>

#include "base/task.h"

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
  bool on_ready(uint32_t events) override;
  void on_timer() override;
  void on_failure(const Failure& failure) noexcept override;
  bool accept_one();

  Handler handler_;
};

}  // namespace weft
