// Device memory, on the stand-in driver: which way it goes, and what a failing driver does to it.
#include <gmock/gmock.h>
#include <rdma/fi_tagged.h>
#include <sys/prctl.h>

#include <cstring>
#include <filesystem>
#include <thread>

#include "fixture/node.h"

namespace weft::faults {
namespace {

using testing::HasSubstr;

constexpr const char* kCopy = "cuMemcpyAsync";
constexpr const char* kPlanted = "cuMemcpyAsync: a planted failure";
constexpr int kAlways = 1 << 30;

class Device : public OnProvider {
 protected:
  using Part = std::function<void(Node& node, fi_addr_t peer, const Card& card)>;

  // Runs two nodes that have greeted each other, and that still can afterwards. Returns their logs.
  static std::string between(const std::string& provider, const Part& first, const Part& second,
                             bool second_on_device = true, const char* unmap_after = "1h") {
    const std::array<Mailbox, 2> boxes;
    const Cue done;
    const auto play = [&](size_t side, const Part& part, bool on_device) {
      set("FI_LOG_LEVEL", "info");
      set("FI_WEFT_CUDA_UNMAP_AFTER", unmap_after);
      Node node({.provider = provider, .region_size = 4 * kMiB, .on_device = on_device});
      boxes.at(side).put(node.card());
      const Card card = boxes.at(1 - side).get();
      const fi_addr_t peer = node.meet(card);
      // If both dialed, one link would be given up at some time, and its mappings with it.
      node.complete(side == 0 ? node.send(peer, 99) : node.receive(peer, 99));
      node.exchange(peer, 100);
      part(node, peer, card);
      done.give();
      node.serve_until(done, 2);
      stand_in::fail(nullptr, 0, 0);
      done.give();
      node.serve_until(done, 4);
      node.exchange(peer, 101, 48 * kKiB);
      done.give();
      node.serve_until(done, 6);
    };
    Process one([&] { play(0, first, true); });
    Process other([&] { play(1, second, second_on_device); });
    one.join();
    other.join();
    return one.log() + other.log();
  }

  static void expect_failure(Node& node, const Op& operation, int error, const char* cause) {
    EXPECT_EQ(node.wait(operation), error) << operation->cause;
    EXPECT_THAT(operation->cause, HasSubstr(cause));
  }
};

TEST_P(Device, ASourceThatCannotBeReadFailsTheSendAndItsReceive) {
  const Cue posted;
  between(
      provider(),
      [&](Node& node, fi_addr_t peer, const Card& card) {
        node.serve_until(posted);
        // In two pieces, so that it cannot go by handle. The second stage of the first one fails.
        const DeviceBuffer memory(pattern(1, kMiB));
        const std::array pieces{iovec{memory.get(), kMiB - 1}, iovec{memory.get() + kMiB - 1, 1}};
        stand_in::fail(kCopy, 1);
        expect_failure(node, node.send_pieces(peer, 1, pieces), FI_EIO, kPlanted);
        stand_in::fail(kCopy);
        expect_failure(node, node.send(peer, 2, 48 * kKiB), FI_EIO, kPlanted);
        stand_in::fail(kCopy);
        expect_failure(node, node.write(peer, card, 48 * kKiB), FI_EIO, kPlanted);
        stand_in::fail(kCopy);
        EXPECT_EQ(fi_tinject(node.endpoint(), memory.get(), 8, peer, 3), -FI_EIO);
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        const std::array receives{node.receive(peer, 1, kMiB), node.receive(peer, 2, 48 * kKiB)};
        posted.give();
        for (const Op& receive : receives) expect_failure(node, receive, FI_EREMOTEIO, "its device memory");
      });
}

TEST_P(Device, ADestinationThatCannotBeWrittenFailsThatOperationAlone) {
  between(
      provider(),
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (const size_t size : kSizes) node.complete(node.send(peer, size, size));
      },
      [&](Node& node, fi_addr_t peer, const Card& card) {
        stand_in::fail(kCopy, 0, kAlways);
        for (const size_t size : kSizes) {
          expect_failure(node, node.receive(peer, size, size), FI_EIO, kPlanted);
          expect_failure(node, node.read(peer, card, size), FI_EIO, kPlanted);
        }
      });
}

TEST_P(Device, ARegionThatCannotBeCopiedRefusesTheAccessAndLogsWhy) {
  const Cue broken;
  const std::string log = between(
      provider(),
      [&](Node& node, fi_addr_t peer, const Card& card) {
        node.serve_until(broken);
        for (const size_t size : kSizes) {
          expect_failure(node, node.write(peer, card, size), FI_EREMOTEIO, "its device memory");
          expect_failure(node, node.read(peer, card, size), FI_EREMOTEIO, "its device memory");
        }
        expect_failure(node, node.fetch_add(peer, card), FI_EREMOTEIO, "its device memory");
      },
      [&](Node&, fi_addr_t, const Card&) {
        stand_in::fail(kCopy, 0, kAlways);
        broken.give();
      });
  EXPECT_THAT(log, HasSubstr(std::string("a peer's access to a region failed: ") + kPlanted));
}

TEST_P(Device, AnInjectLeavesItsSourceAtOnce) {
  const Cue scribbled;
  const std::array sizes{size_t{8}, 9 * kKiB, 64 * kKiB};
  between(
      provider(),
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (const size_t size : sizes) {
          const DeviceBuffer memory(pattern(1, size));
          ASSERT_EQ(fi_tinject(node.endpoint(), memory.get(), size, peer, 1), 0);
          const iovec piece{memory.get(), size};
          node.send_pieces(peer, 1, {&piece, 1}, FI_INJECT);
          stand_in::copy(memory.get(), pattern(2, size).data(), size);
        }
        scribbled.give();
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        node.serve_until(scribbled);
        for (const size_t size : sizes)
          node.complete({node.receive(peer, 1, size), node.receive(peer, 1, size)});
      });
}

// The node sees to it that whatever succeeds has brought the right bytes.
TEST_P(Device, EveryOperationEndsWhicheverCallFails) {
  const Process actor([] {
    Node node({.provider = provider(),
               .region_size = 300 * kKiB,
               .on_device = true,
               .on_refusal = [](auto, int error) { ASSERT_EQ(error, FI_EIO); }});
    const Card card = node.card();
    const fi_addr_t self = node.meet(card);
    int successes = 0;
    // An odd step meets every kind of call, at a fraction of the cost.
    for (; stand_in::has_failed(); successes += kSanitized ? 7 : 1) {
      stand_in::fail(nullptr, successes);
      for (const Op& operation : node.depend_on(self, card, 300 * kKiB)) {
        if (node.wait(operation) != 0) {
          EXPECT_THAT(operation->cause, testing::ContainsRegex("a planted failure|its device memory"));
        }
      }
      EXPECT_EQ(stand_in::counts().copies_under_way, 0U);
    }
    EXPECT_GT(successes, 50);
  });
}

// The stand-in ends the process if memory is freed under a copy.
TEST_P(Device, ClosingInMidTransferLeavesNoCopyUnderWay) {
  const Process actor([] {
    for (int rounds = 0; rounds < 12; ++rounds) {
      Node node({.provider = provider(), .region_size = kMiB, .on_device = true});
      const Card card = node.card();
      const fi_addr_t self = node.meet(card);
      node.exchange(self, 1);
      node.depend_on(self, card, kMiB);
      for (int round = 0; round < rounds; ++round) node.progress();
      if (rounds % 2 == 0) node.close_region();
      node.close_endpoint();
      EXPECT_EQ(stand_in::counts().copies_under_way, 0U);
    }
  });
}

ON_PROVIDERS(Device, "shm", "tcp", "udp;ofi_rxd");

class DevicePath : public Device {
 protected:
  static void send_long(Node& node, fi_addr_t peer, const Card& /*card*/) {
    node.complete(node.send(peer, 1, 4 * kMiB));
  }
  static void receive_long(Node& node, fi_addr_t peer, const Card& /*card*/) {
    node.complete(node.receive(peer, 1, 4 * kMiB));
  }
};

TEST_F(DevicePath, StagingOverlapsItsCopies) {
  const auto overlapping = [](const Part& part) {
    return [part](Node& node, fi_addr_t peer, const Card& card) {
      part(node, peer, card);
      EXPECT_EQ(stand_in::counts().most_copies_at_once, 4U);
    };
  };
  EXPECT_THAT(between("tcp", overlapping(send_long), overlapping(receive_long)),
              HasSubstr("staged through the host: the peer is reached over tcp"));
}

TEST_F(DevicePath, OnOneHostLongMessagesAndWritesAvoidTheHost) {
  const auto directly = [](const Part& part) {
    return [part](Node& node, fi_addr_t peer, const Card& card) {
      part(node, peer, card);
      node.complete(node.write(peer, card, 4 * kMiB));
      EXPECT_LT(stand_in::counts().bytes_through_host, kMiB);
    };
  };
  EXPECT_THAT(between("shm", directly(send_long), directly(receive_long)), testing::Not(HasSubstr("staged")));
}

TEST_F(DevicePath, WhatCannotGoByHandleIsStagedWithOneLine) {
  const auto twice = [](const Part& part, const char* failing = "nothing") {
    return [=](Node& node, fi_addr_t peer, const Card& card) {
      stand_in::fail(failing, 0, kAlways);
      part(node, peer, card);
      part(node, peer, card);
    };
  };
  const auto expect_line = [](const std::string& log, const std::string& reason) {
    EXPECT_EQ(occurrences(log, "staged through the host: " + reason), 1U) << log;
  };
  expect_line(between("shm", twice(send_long, "cuIpcGetMemHandle"), twice(receive_long)),
              "cuIpcGetMemHandle: a planted");
  expect_line(between("shm", twice(send_long), twice(receive_long, "cuIpcOpenMemHandle_v2")),
              "cuIpcOpenMemHandle_v2: a planted");
  expect_line(between("shm", twice(send_long), twice(receive_long), false), "the receiver's buffer is not");
}

TEST_F(DevicePath, MappingsAreKeptBoundedAndDroppedWhenARegionCloses) {
  constexpr size_t kSize = 260 * kKiB;
  constexpr size_t kBuffers = 70;
  const Cue counted;
  between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card&) {
        std::deque<DeviceBuffer> buffers;
        for (size_t tag = 0; tag < kBuffers; ++tag) {
          const std::array piece{iovec{buffers.emplace_back(pattern(tag, kSize)).get(), kSize}};
          node.complete({node.send_pieces(peer, tag, piece), node.send_pieces(peer, tag, piece)});
        }
        node.serve_until(counted);
        node.close_region();
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (size_t tag = 0; tag < 2 * kBuffers; ++tag) node.complete(node.receive(peer, tag / 2, kSize));
        EXPECT_EQ(stand_in::counts().handles_opened, kBuffers);
        EXPECT_EQ(stand_in::counts().handles_open, 64U);
        counted.give();
        node.serve_until([] { return stand_in::counts().handles_open == 0; });
      });
}

TEST_F(DevicePath, MappingsAreBoundedInSize) {
  if (kSanitized) GTEST_SKIP() << "shadow memory for gigabytes takes long";
  between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card&) {
        std::deque<DeviceBuffer> buffers;
        for (uint64_t tag = 0; tag < 3; ++tag) {
          char* const memory = buffers.emplace_back(1536 * kMiB).get();
          stand_in::copy(memory, pattern(tag, kMiB).data(), kMiB);
          node.complete(node.send_pieces(peer, tag, std::array{iovec{memory, kMiB}}));
        }
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (uint64_t tag = 0; tag < 3; ++tag) node.complete(node.receive(peer, tag, kMiB));
        EXPECT_EQ(stand_in::counts().handles_opened, 3U);
        EXPECT_EQ(stand_in::counts().handles_open, 2U);
      });
}

TEST_F(DevicePath, ObstaclesAndMappingsExpireEvenWhileTheProgramIsAway) {
  const Cue mapped;
  between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card&) {
        const DeviceBuffer memory(pattern(1, kMiB));
        const std::array piece{iovec{memory.get(), kMiB}};
        for (int round = 1; round <= 2; ++round) {
          node.complete(node.send_pieces(peer, 1, piece));
          node.serve_until(mapped, round);
        }
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        stand_in::fail("cuIpcOpenMemHandle_v2");
        node.complete(node.receive(peer, 1, kMiB));
        mapped.give();
        std::this_thread::sleep_for(30ms);
        // Enough rounds for the timer to be noticed.
        for (int i = 0; i < 10; ++i) node.progress(1ms);
        node.complete(node.receive(peer, 1, kMiB));
        EXPECT_EQ(stand_in::counts().handles_opened, 1U);
        repeat_until([] { return std::this_thread::sleep_for(1ms), stand_in::counts().handles_open == 0; });
        mapped.give();
      },
      true, "20ms");
}

TEST_F(DevicePath, ARegionThatClosesUnmapsWhatWasMappedButNotCopied) {
  const Cue counted;
  between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card& card) {
        send_long(node, peer, card);
        node.serve_until(counted);
        node.close_region();
      },
      [&](Node& node, fi_addr_t peer, const Card& card) {
        stand_in::fail(kCopy);
        receive_long(node, peer, card);
        EXPECT_EQ(stand_in::counts().handles_open, 1U);
        counted.give();
        node.serve_until([] { return stand_in::counts().handles_open == 0; });
      });
}

TEST_F(DevicePath, ARegionThatClosesUnmapsWhatIsMappedLater) {
  const Cue announced, closed;
  between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card&) {
        const Op send = node.send(peer, 1, kMiB);
        node.serve_until(announced);
        node.close_region();
        closed.give();
        node.complete(send);
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        node.serve_until([&] { return node.has_message(1); });
        announced.give();
        node.serve_until(closed);
        node.complete(node.receive(peer, 1, kMiB));
        EXPECT_EQ(stand_in::counts().handles_opened, 1U);
        EXPECT_EQ(stand_in::counts().handles_open, 0U);
      });
}

TEST_F(DevicePath, AHandleWithoutAnIdOrLargerThanItsAllocationIsNotUsed) {
  const std::string log = between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card&) {
        stand_in::set_quirk(stand_in::Quirk::kOverstatedSizes);
        node.complete(node.send(peer, 1, kMiB));
        stand_in::set_quirk(stand_in::Quirk::kNoIds);
        node.complete(node.send(peer, 1, kMiB));
        char* const block = stand_in::allocate_blocks(1, kMiB);
        stand_in::copy(block, pattern(1, kMiB).data(), kMiB);
        node.complete(node.send_pieces(peer, 1, std::array{iovec{block, kMiB}}));
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (int i = 0; i < 3; ++i) node.complete(node.receive(peer, 1, kMiB));
        EXPECT_EQ(stand_in::counts().handles_opened, 1U);
        EXPECT_EQ(stand_in::counts().handles_open, 0U);
      });
  EXPECT_THAT(log, HasSubstr("larger than its allocation"));
  EXPECT_THAT(log, HasSubstr("buffer no id"));
}

TEST_F(DevicePath, TransfersGoOnWhileAGraphIsCaptured) {
  const auto capturing = [](const Part& part) {
    return [part](Node& node, fi_addr_t peer, const Card& card) {
      stand_in::set_quirk(stand_in::Quirk::kCapturing);
      part(node, peer, card);
      EXPECT_FALSE(stand_in::this_thread_is_relaxed());
    };
  };
  EXPECT_THAT(between("shm", capturing(send_long), capturing(receive_long)),
              testing::Not(HasSubstr("staged")));
}

TEST_F(DevicePath, AWriteThatIsSentUnaskedSaysWhyItIsStaged) {
  const Part write_long = [](Node& node, fi_addr_t peer, const Card& card) {
    node.complete(node.write(peer, card, kMiB));
  };
  EXPECT_THAT(between("tcp", write_long, [](Node&, fi_addr_t, const Card&) {}),
              HasSubstr("staged through the host: the peer is reached over tcp"));
}

TEST_F(DevicePath, AFreedAddressIsMappedAnew) {
  between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (uint64_t tag = 0; tag < 4; ++tag) node.complete(node.send(peer, tag, kMiB));
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (uint64_t tag = 0; tag < 4; ++tag) node.complete(node.receive(peer, tag, kMiB));
        EXPECT_EQ(stand_in::counts().handles_opened, 4U);
      });
}

class DeviceBlocks : public Device {
 protected:
  // The message begins in the first of three blocks and ends in the last.
  static constexpr size_t kBlock = 256 * kKiB;
  static constexpr size_t kSize = 2 * kBlock;

  static void send_from(char* blocks, Node& node, fi_addr_t peer, uint64_t tag) {
    stand_in::copy(blocks + 1000, pattern(tag, kSize).data(), kSize);
    node.complete(node.send_pieces(peer, tag, std::array{iovec{blocks + 1000, kSize}}));
  }
  // Blocks go by descriptors, which Linux lets another process take from 5.6 on.
  static bool kernel_shares_descriptors() {
    constexpr long kPidfdGetfd = 438;
    return syscall(kPidfdGetfd, -1, -1, 0) < 0 && errno == EBADF;
  }
  static size_t descriptors_of_blocks() {
    size_t count = 0;
    std::error_code closed;
    for (const auto& file : std::filesystem::directory_iterator("/proc/self/fd"))
      count += occurrences(read_symlink(file, closed).string(), "stand-in block");
    return count;
  }
};

TEST_F(DeviceBlocks, GoByHandleAndLeaveNoDescriptorOpen) {
  const std::string log = between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card&) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        char* const blocks = stand_in::allocate_blocks(3, kBlock);
        send_from(blocks, node, peer, 1);
        send_from(blocks, node, peer, 2);
        stand_in::replace_block(blocks + kBlock);
        send_from(blocks, node, peer, 3);
        EXPECT_EQ(descriptors_of_blocks(), 3U);  // the driver's own
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (uint64_t tag = 1; tag <= 3; ++tag) node.complete(node.receive(peer, tag, kSize));
        EXPECT_EQ(stand_in::counts().handles_opened, kernel_shares_descriptors() ? 4U : 0U);
        EXPECT_EQ(stand_in::counts().handles_open, kernel_shares_descriptors() ? 3U : 0U);
      });
  if (kernel_shares_descriptors()) {
    EXPECT_THAT(log, testing::Not(HasSubstr("staged")));
  } else {
    EXPECT_THAT(log, HasSubstr("staged through the host: pidfd_"));
  }
}

TEST_F(DeviceBlocks, AreStagedWhereTheyCannotBeShared) {
  if (!kernel_shares_descriptors())
    GTEST_SKIP() << "without pidfd_getfd, no block gets as far as these failures";
  constexpr std::array kCalls{"cuMemImportFromShareableHandle", "cuMemAddressReserve", "cuMemMap",
                              "cuMemSetAccess"};
  const std::string log = between(
      "shm",
      [&](Node& node, fi_addr_t peer, const Card&) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        for (size_t i = 0; i < kCalls.size(); ++i)
          send_from(stand_in::allocate_blocks(3, kBlock), node, peer, 1);
        send_from(stand_in::allocate_blocks(3, kBlock, false), node, peer, 1);
        send_from(stand_in::allocate_blocks(3 * 64, kBlock / 64), node, peer, 1);
        stand_in::fail("cuMemExportToShareableHandle", 1);
        send_from(stand_in::allocate_blocks(3, kBlock), node, peer, 1);
      },
      [&](Node& node, fi_addr_t peer, const Card&) {
        for (const char* call : kCalls) {
          stand_in::fail(call, 1);
          node.complete(node.receive(peer, 1, kSize));
        }
        for (int i = 0; i < 3; ++i) node.complete(node.receive(peer, 1, kSize));
        EXPECT_EQ(stand_in::counts().handles_open, kCalls.size());
      });
  for (const char* call : kCalls) EXPECT_THAT(log, HasSubstr(std::string(call) + ": a planted"));
  for (const char* reason : {"nor an exportable one", "more than 64 blocks", "ToShareableHandle: a planted"})
    EXPECT_THAT(log, HasSubstr(reason));
}

TEST_F(DevicePath, ASourceThatWasGivenBackIsNotDelivered) {
  const Mailbox sender_box, receiver_box;
  const Cue announced, scribbled, failed;
  const Process sender([&] {
    Node node({.provider = "shm", .scalable = true, .on_device = true});
    sender_box.put(node.card());
    const fi_addr_t peer = node.meet(receiver_box.get());
    const DeviceBuffer memory(pattern(1, kMiB));
    node.send_pieces(peer, 1, std::array{iovec{memory.get(), kMiB}});
    node.serve_until(announced);
    node.reopen_transmit_context();
    stand_in::copy(memory.get(), pattern(2, kMiB).data(), kMiB);
    scribbled.give();
    node.serve_until(failed);
  });
  const Process receiver([&] {
    Node node({.provider = "shm", .on_device = true});
    receiver_box.put(node.card());
    const fi_addr_t peer = node.meet(sender_box.get());
    node.serve_until([&] { return node.has_message(1); });
    announced.give();
    node.serve_until(scribbled);
    expect_failure(node, node.receive(peer, 1, kMiB), FI_ESHUTDOWN, "closed its context");
    failed.give();
  });
}

}  // namespace
}  // namespace weft::faults
