#include "transport/shm/ring.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <thread>

#include "transport/shm/bulk_quota.h"

namespace weft::shm::ring_test {
namespace {

struct Ring {
  std::unique_ptr<RingCells> cells = std::make_unique<RingCells>();
  std::unique_ptr<BulkArea> bulk = std::make_unique<BulkArea>();
  uint64_t consumed = 0;
  RingWriter writer{*cells, *bulk, consumed};
  RingReader reader{*cells, *bulk, consumed};
};

// The sizes and bytes of a record follow from its number.
Frame record(uint64_t number, size_t largest_payload) {
  static const std::vector<std::byte> noise = [] {
    std::vector<std::byte> bytes(kShmTraits.max_payload + 256);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(i * i * 2654435761U >> 13);
    return bytes;
  }();
  const uint64_t bits = number * 0x9e3779b97f4a7c15;
  const size_t header_size = bits >> 63 != 0 ? 16 : 8 + (bits >> 56) % (kMaxHeader / 8) * 8;
  return {Bytes(noise).subspan(number % 251, header_size),
          Bytes(noise).subspan(number % 241, (bits >> 24) % (largest_payload + 1))};
}

bool equal(Bytes left, Bytes right) {
  return left.size() == right.size() && std::memcmp(left.data(), right.data(), left.size()) == 0;
}

RC_GTEST_PROP(Ring, IsAQueueLapAfterLap, (const std::vector<std::pair<uint8_t, uint8_t>>& bursts)) {
  const auto largest =
      *rc::gen::element<size_t>(8, kInlinePayload, 2 * kInlinePayload, kShmTraits.max_payload);
  Ring ring;
  if (*rc::gen::arbitrary<bool>()) ring.reader.publish_every_payload();
  uint64_t written = 0;
  uint64_t read = 0;
  for (const auto& [writes, reads] : bursts) {
    const uint32_t lap = writes % 3 == 0 ? kShortLap : kBulkSize;
    for (int i = 0; i < writes; ++i, ++written) {
      const Frame next = record(written, largest);
      const bool shortens = reads % 2 == 0 && next.payload.size() > kInlinePayload;
      if (ring.writer.write(next.header, next.payload,
                            shortens ? ring.writer.shorten(lap, next.payload.size()) : lap))
        continue;
      RC_ASSERT(read != written);  // or it would wait for ever
      break;
    }
    for (int i = 0; i < reads; ++i, ++read) {
      bool intact = false;
      const bool found = ring.reader.read([&](Bytes header, Bytes payload) {
        intact = equal(header, record(read, largest).header) && equal(payload, record(read, largest).payload);
      });
      if (found != (read != written) || found != intact) RC_FAIL("a record is missing, invented or damaged");
      if (!found) break;
      if (ring.reader.should_publish()) ring.reader.publish();
    }
  }
}

TEST(Ring, TouchesLittleOfItsBulkAreaWhileTheReaderKeepsUpAndKeepsAllItsRoom) {
  Ring ring;
  ring.reader.publish_every_payload();
  const uint64_t header = 0;
  const std::vector<std::byte> payload(kKiB, std::byte{1});
  const auto write = [&] {
    return ring.writer.write(bytes_of(header), payload, ring.writer.shorten(kShortLap, payload.size()));
  };
  for (int i = 0; i < 1000; ++i) {
    ASSERT_TRUE(write());
    ASSERT_TRUE(ring.reader.read([](Bytes /*header*/, Bytes /*payload*/) {}));
    if (ring.reader.should_publish()) ring.reader.publish();
  }
  EXPECT_EQ(std::find(ring.bulk->begin() + kLapCheckpoint, ring.bulk->end(), std::byte{1}), ring.bulk->end());
  size_t taken = 0;
  while (write()) ++taken;
  EXPECT_EQ(taken, kShortLap / kBulkAlignment);
}

// Every cell of every payload starts with the mark that the reader will expect there a lap later.
RC_GTEST_PROP(Ring, TakesNoPayloadForAMark, ()) {
  const auto sizes = *rc::gen::nonEmpty(rc::gen::container<std::vector<size_t>>(rc::gen::oneOf(
      rc::gen::just<size_t>(0), rc::gen::resize(100, rc::gen::inRange<size_t>(0, kInlinePayload + 1)))));
  const size_t quiet_from = *rc::gen::resize(100, rc::gen::inRange<size_t>(1, 2 * kCells));
  Ring ring;
  const uint64_t header = 0;
  std::array<std::byte, kInlinePayload + kCell> payload{};
  for (uint32_t cell = 0, count = 0; cell < 4 * kCells; ++count) {
    const size_t size = cell < quiet_from ? sizes[count % sizes.size()] : 0;
    for (uint32_t i = 1; i * kCell <= kInlinePayload; ++i) {
      const Mark forged{stamp_of(cell + i + kCells), 1, 0};
      copy_bytes(&payload[i * kCell - sizeof(Mark) - sizeof header], bytes_of(forged));
    }
    if (!ring.writer.write(bytes_of(header), Bytes(payload).first(size)) ||
        !ring.reader.read([](Bytes /*header*/, Bytes /*payload*/) {}) || ring.reader.has_record()) {
      RC_FAIL("a record is missing or invented at cell " + std::to_string(cell));
    }
    ring.reader.publish();
    cell = record_end(cell, sizeof header + size);
  }
}

RC_GTEST_PROP(Ring, RefusesExactlyTheMarksThatAreOutOfBounds, ()) {
  const auto words = *rc::gen::element<uint8_t>(0, 1, 2, kMaxHeader / 8, kMaxHeader / 8 + 1, 255);
  const auto size = *rc::gen::element<uint32_t>(0, kInlinePayload, kShmTraits.max_payload,
                                                kShmTraits.max_payload + 1, 0xffffff);
  Ring ring;
  copy_bytes(ring.cells->bytes.data(), bytes_of(Mark{stamp_of(0), words, size & 0xffffff}));
  const auto read = [&] { return ring.reader.read([](Bytes /*header*/, Bytes /*payload*/) {}); };
  if (words != 0 && words <= kMaxHeader / 8 && size <= kShmTraits.max_payload) {
    RC_ASSERT(read());
  } else {
    RC_ASSERT_THROWS_AS(read(), Failure);
  }
}

TEST(Ring, RefusesAPayloadThatRunsOffTheBulkArea) {
  Ring ring;
  auto forge_and_read = [&, cell = uint32_t{0}](uint32_t size) mutable {
    copy_bytes(&ring.cells->bytes[cell * kCell], bytes_of(Mark{stamp_of(cell), 1, size & 0xffffff}));
    ++cell;
    return ring.reader.read([](Bytes /*header*/, Bytes /*payload*/) {});
  };
  for (size_t page = 1; page < kBulkSize / kBulkAlignment; ++page)
    ASSERT_TRUE(forge_and_read(kBulkAlignment));
  EXPECT_THROW(forge_and_read(kBulkAlignment + 1), Failure);
}

TEST(Ring, TouchesOnlyAShortLapUnlessToldOtherwise) {
  Ring ring;
  const auto reach = [&](uint32_t lap) {
    ptrdiff_t furthest = 0;
    for (uint64_t number = 0; number < 400; ++number) {
      const Frame next = record(number, kShmTraits.max_payload);
      EXPECT_TRUE(ring.writer.write(next.header, next.payload, lap));
      ring.reader.read([&](Bytes /*header*/, Bytes payload) {
        if (payload.size() > kInlinePayload)
          furthest = std::max(furthest, payload.data() + payload.size() - ring.bulk->data());
      });
      ring.reader.publish();
    }
    return furthest;
  };
  EXPECT_LE(reach(kShortLap), kShortLap);
  EXPECT_GT(reach(kBulkSize), kBulkSize - kShortLap);
}

TEST(BulkQuota, IsEarnedByTrafficAndHeldByFew) {
  const auto lap_after = [](BulkQuota& quota, size_t bytes) {
    quota.count(bytes);
    return quota.lap();
  };
  std::array<BulkQuota, BulkQuota::kMostHolders> holders;
  for (BulkQuota& quota : holders) {
    EXPECT_EQ(lap_after(quota, BulkQuota::kTrafficNeeded - 1), kShortLap);
    EXPECT_EQ(lap_after(quota, 1), kBulkSize);
  }
  BulkQuota latecomer;
  EXPECT_EQ(lap_after(latecomer, BulkQuota::kTrafficNeeded), kShortLap);
  holders[0].give_back();
  EXPECT_EQ(holders[0].lap(), kShortLap);
  EXPECT_EQ(lap_after(latecomer, BulkQuota::kTrafficNeeded), kBulkSize);
}

TEST(Ring, CarriesEveryRecordBetweenTwoThreads) {
  constexpr uint64_t kRecords = 30'000;
  for (const size_t largest : {size_t{8}, 2 * kInlinePayload, 8 * kKiB}) {
    Ring ring;
    std::jthread writer([&] {
      for (uint64_t number = 0; number < kRecords; ++number) {
        const Frame next = record(number, largest);
        while (!ring.writer.write(next.header, next.payload)) std::this_thread::yield();
      }
    });
    size_t damaged = 0;
    for (uint64_t number = 0; number < kRecords; ++number) {
      const Frame next = record(number, largest);
      while (!ring.reader.read([&](Bytes header, Bytes payload) {
        damaged += equal(header, next.header) && equal(payload, next.payload) ? 0 : 1;
      })) {
        std::this_thread::yield();
      }
      if (ring.reader.should_publish()) ring.reader.publish();
    }
    EXPECT_EQ(damaged, 0U);
    EXPECT_FALSE(ring.reader.has_record());
  }
}

}  // namespace
}  // namespace weft::shm::ring_test
