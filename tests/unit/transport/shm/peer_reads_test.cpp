// Both ends are in one process, which cross-memory attach reaches like any other.
#include "transport/shm/peer_reads.h"

#include <gtest/gtest.h>

#include <thread>

namespace weft::shm::peer_reads_test {
namespace {

constexpr size_t kSize = 1024 * kKiB;
constexpr size_t kLeft = 900 * kKiB;
constexpr uint64_t kKey = 7;
constexpr uint64_t kBase = 1000;

class PeerReading : public testing::Test {
 protected:
  void SetUp() override {
    identity.claim();
    if (!self.is(identity)) GTEST_SKIP() << "this needs cross-memory attach";
    for (size_t i = 0; i < kSize; ++i) source[i] = static_cast<std::byte>(i % 251 + 1);
  }

  [[nodiscard]] size_t untouched() const { return std::ranges::count(target, std::byte{0}); }

  Identity identity{};
  Neighbour self{process_id()};
  std::array<ReadTable, 2> tables{};
  std::unique_ptr<RingCells> cells = std::make_unique<RingCells>();
  std::unique_ptr<BulkArea> bulk = std::make_unique<BulkArea>();
  uint64_t consumed = 0;
  // From the reader to the owner.
  RingWriter out{*cells, *bulk, consumed};
  RingReader in{*cells, *bulk, consumed};
  std::optional<PeerReads> owner{std::in_place, self, identity, tables[0], tables[1], out, in};
  PeerReads reader{self, identity, tables[1], tables[0], out, in};
  std::vector<std::byte> source = std::vector<std::byte>(kSize);
  std::vector<std::byte> target = std::vector<std::byte>(kSize);
};

TEST_F(PeerReading, PullsAWholeSourceInPieces) {
  const auto offer = owner->offer(source);
  EXPECT_TRUE(reader.pull(offer->window(), target, kLeft));
  EXPECT_EQ(untouched(), kLeft);
  EXPECT_TRUE(reader.pull(offer->window(), MutableBytes(target).first(kLeft), 0));
  EXPECT_TRUE(target == source);
  EXPECT_EQ(offer->take_back().end, 0);
}

TEST_F(PeerReading, ASenderThatComesBackAnswersForTheRest) {
  const auto offer = owner->offer(source);
  ASSERT_TRUE(reader.pull(offer->window(), target, kLeft));
  EXPECT_EQ(offer->take_back().end, kLeft);
  EXPECT_FALSE(offer->take_back().being_pulled);
  EXPECT_FALSE(reader.pull(offer->window(), MutableBytes(target).first(kLeft), 0));
  EXPECT_EQ(untouched(), kLeft);
}

TEST_F(PeerReading, AnOldWindowDoesNotReachTheNextOfferInItsSlot) {
  const Window old = owner->offer(source)->window();
  const auto next = owner->offer(source);
  EXPECT_FALSE(reader.pull(old, target, 0));
  EXPECT_EQ(untouched(), kSize);
}

TEST_F(PeerReading, NothingComesFromAProcessThatIsNotThePeer) {
  const auto offer = owner->offer(source);
  const uint64_t other_token = identity.token + 1;
  identity.address = reinterpret_cast<uintptr_t>(&other_token);
  EXPECT_FALSE(reader.pull(offer->window(), target, 0));
  EXPECT_EQ(untouched(), kSize);
  EXPECT_EQ(offer->take_back().end, kSize);
}

TEST_F(PeerReading, ReadsOnlyWithTheKeyWithinTheRangeAndWhileItIsShared) {
  auto shared = owner->share({kKey, kBase, source});
  const MutableBytes word = MutableBytes(target).first(8);
  EXPECT_FALSE(reader.read(kKey + 1, kBase, word));
  for (const uint64_t outside : {kBase - 1, kBase + kSize - 7, UINT64_MAX - 3})
    EXPECT_FALSE(reader.read(kKey, outside, word));
  EXPECT_EQ(untouched(), kSize);
  ASSERT_TRUE(reader.read(kKey, kBase + kSize - 8, word));
  EXPECT_TRUE(std::ranges::equal(word, Bytes(source).last(8)));
  shared.reset();
  EXPECT_FALSE(reader.read(kKey, kBase, word));
}

TEST_F(PeerReading, AMemoryFileReadsOnlyTheProcessThatWasMeant) {
  const MutableBytes word = MutableBytes(target).first(8);
  const auto address = reinterpret_cast<uintptr_t>(source.data());
  const uint64_t other_token = identity.token + 1;
  const Identity other{identity.token, reinterpret_cast<uintptr_t>(&other_token), identity.pid};
  EXPECT_FALSE(MemoryFile(process_id(), other).read(word, address));
  EXPECT_EQ(untouched(), kSize);

  const MemoryFile file(process_id(), identity);
  if (!self.is_observable()) GTEST_SKIP() << "this needs the /proc of our own pid namespace";
  EXPECT_FALSE(file.read(word, 0));
  ASSERT_TRUE(file.read(word, address));
  EXPECT_TRUE(std::ranges::equal(word, Bytes(source).first(8)));
}

TEST_F(PeerReading, AllIsWithdrawnWithTheLink) {
  const auto shared = owner->share({kKey, kBase, source});
  const auto offer = owner->offer(source);
  owner.reset();
  EXPECT_FALSE(reader.read(kKey, kBase, target));
  EXPECT_FALSE(reader.pull(offer->window(), target, 0));
}

TEST_F(PeerReading, NeverKeepsBytesThatWereWrittenAfterTheRegionClosed) {
  constexpr std::byte kSecret{0xff};
  const std::vector<std::byte> original = source;
  for (int round = 0; round < 50; ++round) {
    source = original;
    auto shared = owner->share({kKey, kBase, source});
    std::atomic<bool> reading = false;
    std::thread closer([&] {
      while (!reading) std::this_thread::yield();
      shared.reset();
      std::fill(source.rbegin(), source.rend(), kSecret);
    });
    for (reading = true; reader.read(kKey, kBase, target);) EXPECT_TRUE(target == original);
    closer.join();
    ASSERT_EQ(std::ranges::count(target, kSecret), 0);
  }
}

TEST_F(PeerReading, SeesTheFramesThatThePeerHasYetToTake) {
  const auto is_one = [](Bytes header) { return load<uint64_t>(header.data()) == 1; };
  for (const uint64_t header : {2, 1}) ASSERT_TRUE(out.write(bytes_of(header), {}, kShortLap));
  EXPECT_FALSE(reader.all_untaken_frames(is_one));
  const auto shared = owner->share({kKey, kBase, source});
  in.read([](Bytes /*header*/, Bytes /*payload*/) {});
  ASSERT_TRUE(in.should_publish());
  in.publish();
  EXPECT_TRUE(reader.all_untaken_frames(is_one));
}

}  // namespace
}  // namespace weft::shm::peer_reads_test
