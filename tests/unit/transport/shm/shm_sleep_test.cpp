// Two threads on a real shm link, each going to sleep whenever it can. A missed wake-up stops them both.
#include <gtest/gtest.h>
#include <poll.h>

#include <future>

#include "base/event/poller.h"
#include "transport/shm/shm_port.h"

namespace weft::shm::sleep_test {
namespace {

// Sends numbered frames, never more than `lead` beyond the number that it has received.
class Sleeper final : public Acceptor, private LinkUser, private Waiter {
 public:
  Sleeper(uint64_t frames, uint64_t lead, size_t payload) : frames_(frames), lead_(lead), payload_(payload) {
    port.listen();
    port.accept_with(*this);
  }

  void on_link(std::unique_ptr<Link> link) override {
    link_ = std::move(link);
    link_->attach(*this);
  }

  void dial(const Address& peer) { on_link(port.dial(poller_, peer, std::chrono::seconds(20))); }

  // The number of frames that came in order before the end, or before it overslept.
  uint64_t run() {
    constexpr int kOversleptMs = 20'000;
    for (uint64_t naps = 0; !failed_ && (received_ < frames_ || sent_ < frames_);) {
      speak();
      if (poller_.progress() || (received_ == frames_ && sent_ == frames_)) continue;
      // Varies the moment of falling asleep against the peer's write.
      for (uint64_t spins = ++naps * 37 % 400; spins > 0; --spins)
        std::atomic_signal_fence(std::memory_order_seq_cst);
      if (!poller_.rest(*this)) continue;
      pollfd readable{poller_.descriptor(), POLLIN, 0};
      failed_ = ::poll(&readable, 1, kOversleptMs) == 0;
      withdraw();
    }
    return received_;
  }

 private:
  void speak() {
    while (link_ && sent_ < std::min(frames_, received_ + lead_) &&
           link_->send(bytes_of(sent_), payload_, false))
      ++sent_;
  }
  void on_frame(Bytes header, Bytes /*payload*/) override {
    if (load<uint64_t>(header.data()) == received_) ++received_;
  }
  void on_room() override {}
  void on_end(const Failure& /*cause*/) noexcept override { failed_ = true; }
  void wake() noexcept override {}

  const uint64_t frames_;
  const uint64_t lead_;
  const std::vector<std::byte> payload_;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
  bool failed_ = false;
  Poller poller_;
  std::unique_ptr<Link> link_;

 public:
  ShmPort port{poller_, Address::named("")};
};

void converse(uint64_t frames, uint64_t dialers_lead, uint64_t acceptors_lead, size_t payload) {
  Sleeper dialer(frames, dialers_lead, payload);
  Sleeper acceptor(frames, acceptors_lead, 0);
  dialer.dial(acceptor.port.address());
  auto accepted = std::async(std::launch::async, [&] { return acceptor.run(); });
  EXPECT_EQ(dialer.run(), frames);
  EXPECT_EQ(accepted.get(), frames);
}

TEST(ShmSleep, AReaderIsWokenByEveryRecord) { converse(10'000, 1, 0, 0); }

// The acceptor has said all that it has to say at the start, so only room can wake the dialer.
TEST(ShmSleep, AWriterIsWokenByRoom) { converse(400, 400, 400, 32 * 1024); }

}  // namespace
}  // namespace weft::shm::sleep_test
