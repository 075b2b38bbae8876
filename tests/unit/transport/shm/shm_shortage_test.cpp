// A shm link in a process that has run out of descriptors.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include "transport/shm/shm_port.h"

namespace weft::shm::shortage_test {
namespace {

struct Counting final : Acceptor, LinkUser {
  void on_link(std::unique_ptr<Link> new_link) override {
    link = std::move(new_link);
    link->attach(*this);
  }
  void on_frame(Bytes header, Bytes /*payload*/) override { frames.push_back(load<uint64_t>(header.data())); }
  void on_room() override {}
  void on_end(const Failure& cause) noexcept override { ADD_FAILURE() << cause.what(); }

  Poller poller;
  ShmPort port{poller, Address::named("")};
  std::unique_ptr<Link> link;
  std::vector<uint64_t> frames;
};

// The first long frame sets a timer, and a poller that has never had one needs a descriptor for it.
TEST(ShmShortage, AFrameWhoseSendFailedHasNotLeft) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer needs a descriptor of its own to check an object's type";
#endif
  Counting sender, receiver;
  receiver.port.listen();
  receiver.port.accept_with(receiver);
  sender.on_link(sender.port.dial(sender.poller, receiver.port.address(), {}));
  const std::vector<std::byte> payload(4096);

  rlimit limit{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const rlimit none{0, limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  EXPECT_THROW(sender.link->send(bytes_of(uint64_t{1}), payload, false), Failure);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);

  ASSERT_TRUE(sender.link->send(bytes_of(uint64_t{2}), payload, false));
  for (const auto deadline = Clock::now() + std::chrono::seconds(20);
       receiver.frames.empty() && Clock::now() < deadline;) {
    receiver.poller.sweep();
    receiver.poller.progress();
  }
  EXPECT_EQ(receiver.frames, std::vector<uint64_t>{2});
}

}  // namespace
}  // namespace weft::shm::shortage_test
