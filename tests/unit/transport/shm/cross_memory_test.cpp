// Both ends are in one process, which cross-memory attach reaches like any other.
#include "transport/shm/cross_memory.h"

#include <gtest/gtest.h>

#include <future>

namespace weft::shm::cross_memory_test {
namespace {

using Push = Link::Push;

constexpr size_t kSize = kShmTraits.direct_from + 1000;

class CrossMemoryAttach : public testing::Test {
 protected:
  void SetUp() override {
    sender.emplace(process_id(), controls[0], controls[1]);
    receiver.emplace(process_id(), controls[1], controls[0]);
    if (const Neighbour self(process_id()); !self.is(controls[0].identity) || !self.is_observable())
      GTEST_SKIP() << "this needs cross-memory attach and /proc";
    for (size_t i = 0; i < kSize; ++i) source[i] = static_cast<std::byte>(i % 251 + 1);
    exposure = receiver->expose(target);
    window = exposure->window();
    // The first trial begins with the ring.
    for (int turn = 0; turn < 3; ++turn) {
      ASSERT_EQ(push(), Push::kImpossible);
      sender->note_sent_by_ring(kSize);
    }
  }

  Push push(const std::function<void()>& on_offer = [] {}) {
    return sender->push(window, 0, source, on_offer);
  }
  [[nodiscard]] size_t untouched() const { return std::count(target.begin(), target.end(), std::byte{0}); }

  std::array<CmaControl, 2> controls{};
  std::optional<CrossMemory> sender;
  std::optional<CrossMemory> receiver;
  std::vector<std::byte> source = std::vector<std::byte>(kSize);
  std::vector<std::byte> target = std::vector<std::byte>(kSize);
  std::unique_ptr<Exposure> exposure;
  Window window{};
};

TEST_F(CrossMemoryAttach, ASenderCopiesAllForAReceiverThatIsBusy) {
  EXPECT_EQ(push(), Push::kTaken);
  EXPECT_TRUE(target == source);
  EXPECT_FALSE(receiver->take_offer());
}

TEST_F(CrossMemoryAttach, AReceiverCopiesHalf) {
  const auto help = [&] {
    EXPECT_TRUE(receiver->take_offer());
    EXPECT_NEAR(untouched(), kSize / 2.0, 4096);
  };
  EXPECT_EQ(push(help), Push::kTaken);
  EXPECT_TRUE(target == source);
}

TEST_F(CrossMemoryAttach, ASenderWaitsForAHalfThatWasTakenAndStartsNoOther) {
  ASSERT_EQ(push([&] { controls[0].offer = CmaControl::kTaken; }), Push::kNoRoom);
  EXPECT_FALSE(sender->peer_is_done());
  EXPECT_EQ(sender->push({window.address, window.key + 1}, 0, source, [] { FAIL(); }), Push::kNoRoom);
  controls[0].offer = CmaControl::kDone;
  EXPECT_EQ(push([] { FAIL(); }), Push::kTaken);
}

TEST_F(CrossMemoryAttach, AnOfferBeyondTheBufferIsRefused) {
  const auto overreach = [&] {
    controls[0].half.offset = kSize - 1;
    EXPECT_TRUE(receiver->take_offer());
    EXPECT_EQ(untouched(), kSize);
  };
  EXPECT_EQ(push(overreach), Push::kImpossible);
}

TEST_F(CrossMemoryAttach, AProcessThatIsNotThePeerIsNotWrittenTo) {
  const uint64_t other_token = ~controls[1].identity.token;
  controls[1].identity.address = reinterpret_cast<uintptr_t>(&other_token);
  EXPECT_EQ(push(), Push::kImpossible);
  EXPECT_EQ(untouched(), kSize);
}

TEST_F(CrossMemoryAttach, AWithdrawnBufferIsLeftAlone) {
  const auto withdraw = [&] {
    exposure.reset();
    EXPECT_FALSE(receiver->take_offer());
  };
  EXPECT_EQ(push(withdraw), Push::kImpossible);
  EXPECT_EQ(untouched(), kSize);
}

TEST_F(CrossMemoryAttach, AnExposureThatOutlivesItsLinkIsWithdrawn) {
  receiver.reset();
  EXPECT_EQ(push(), Push::kImpossible);
  EXPECT_EQ(untouched(), kSize);
}

TEST_F(CrossMemoryAttach, AFilledBufferGoesWithoutBarringTheNext) {
  std::exchange(exposure, nullptr)->on_filled();
  exposure = receiver->expose(target);
  ASSERT_NE(exposure, nullptr);
  window = exposure->window();
  EXPECT_EQ(push(), Push::kTaken);
}

TEST_F(CrossMemoryAttach, TheCallItselfClearsTheWriter) {
  ASSERT_EQ(push(), Push::kTaken);
  controls[0].writer = thread_id();
  EXPECT_TRUE(Neighbour(process_id())
                  .write(controls[0].targets, Bytes(source).first(controls[0].targets[0].iov_len)));
  EXPECT_EQ(controls[0].writer, 0);
}

// The thread is one that has passed the bar and not yet made its call.
TEST_F(CrossMemoryAttach, WithdrawalDisarmsAWriterAboutToCallAndWaitsWhileItRuns) {
  controls[0].targets = {iovec{target.data(), kSize}, iovec{&controls[0].writer, sizeof(ThreadId)}};
  controls[0].writer = thread_id();
  auto withdrawal = std::async(std::launch::async, [&] { exposure.reset(); });
  while (std::atomic_ref(controls[0].targets[0].iov_len).load() != 0) std::this_thread::yield();
  EXPECT_FALSE(Neighbour(process_id()).write(controls[0].targets, source));
  EXPECT_EQ(withdrawal.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  std::atomic_ref(controls[0].writer).store(0);
  withdrawal.get();
  EXPECT_EQ(untouched(), kSize);
}

}  // namespace
}  // namespace weft::shm::cross_memory_test
