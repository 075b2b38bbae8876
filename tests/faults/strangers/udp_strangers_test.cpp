// Datagrams from what is not a well-behaved Weft, each to a reliable endpoint that the test has started.
#include <sys/socket.h>
#include <unistd.h>

#include "engine/wire/frames.h"
#include "fixture/siege.h"
#include "fixture/unloader.h"
#include "transport/stream/frame_parser.h"
#include "transport/udp/wire.h"

namespace weft::faults {
namespace {

constexpr const char* kReliableUdp = "udp;ofi_rxd";
constexpr udp::Offer kFairOffer{udp::kSmallestDatagram, udp::kLargestWindow};

std::string hello(uint64_t connection, const udp::Offer& offer = kFairOffer,
                  uint32_t version = kWireVersion) {
  return raw(udp::Header{.preamble = {.version = version},
                         .connection = connection,
                         .serial = 1,
                         .kind = udp::Kind::kHello}) +
         raw(offer);
}

// Keeps its port for as long as it lives, so that no other stranger is taken for it.
class Sender {
 public:
  explicit Sender(const Besieged& server) : fd_(connect_to(server.card(), SOCK_DGRAM)) {}
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() { close(fd_); }

  void send(std::string_view datagram) const { say(fd_, datagram); }
  // Skips datagrams of other kinds.
  udp::Header await_answer(udp::Kind kind) const {
    udp::Header header;
    await([&] { return recv(fd_, &header, sizeof header, MSG_DONTWAIT) > 0 && header.kind == kind; });
    return header;
  }

 private:
  int fd_;
};

TEST(UdpStrangers, AreDroppedWithOneLineEachHoweverOftenTheySpeak) {
  Besieged server({kReliableUdp});
  std::deque<Sender> senders;
  for (const auto& [bytes, reason] :
       std::vector<Offence>{{garbage(1400), kNotWeft},
                            {"", kNotWeft},
                            {hello(1, kFairOffer, kWireVersion + 1), kOtherVersion},
                            {kPreamble + garbage(16), "shorter than its header"},
                            {hello(2) + garbage(1000), "a greeting has a body of"},
                            {hello(3, {0, UINT32_MAX}), "datagrams of 0 bytes"}}) {
    const Sender& sender = senders.emplace_back(server);
    for (int time = 0; time < 20; ++time) sender.send(bytes);
    server.expect_lines(1, reason);
  }
}

TEST(UdpStrangers, OfAnotherVersionAreToldOurs) {
  const Besieged server({kReliableUdp});
  const Sender sender(server);
  sender.send(hello(1, kFairOffer, kWireVersion + 1));
  EXPECT_EQ(sender.await_answer(udp::Kind::kReset).preamble.version, kWireVersion);
}

TEST(UdpStrangers, ThatSayHelloAndThenLieAreDropped) {
  Besieged server({kReliableUdp});
  for (uint64_t connection = 0;
       const auto& [bytes, reason] : std::vector<Offence>{
           {garbage(400), "a frame with a header of"},
           {raw(FramePrefix{8, UINT32_MAX}), "a payload of 4294967295"},
           {raw(FramePrefix{sizeof(wire::Hello), 0}) + raw(wire::Hello{{wire::Kind::kHello}}),
            "no greeting"}}) {
    const Sender sender(server);
    sender.send(hello(++connection));
    sender.await_answer(udp::Kind::kWelcome);
    sender.send(raw(udp::Header{.connection = connection, .serial = 2, .kind = udp::Kind::kData}) + bytes);
    sender.await_answer(udp::Kind::kReset);
    server.expect_lines(1, reason);
  }
}

TEST(UdpStrangers, ThatSayHelloAndFallSilentAreDroppedInTime) {
  constexpr size_t kStrangers = 20;
  Besieged server({kReliableUdp});
  std::deque<Sender> senders;
  for (uint64_t connection = 1; connection <= kStrangers; ++connection) {
    senders.emplace_back(server).send(hello(connection));
    // Between its bind and its connect, the socket for one stranger can swallow the next one's hello. A real
    // dialer repeats that.
    senders.back().await_answer(udp::Kind::kWelcome);
  }
  server.expect_lines(kStrangers, "2000 ms");
}

TEST(UdpStrangers, AreHeldOnlyInSmallNumbers) {
  const Besieged server({kReliableUdp});
  std::deque<Sender> senders;
  server.expect_few_strangers_held([&] {
    const Sender& sender = senders.emplace_back(server);
    sender.send(hello(senders.size()));
  });
}

TEST(UdpStrangers, IncludeAStockLibfabric) {
  if (kSanitized || access(STOCK_LIBRARY, R_OK) != 0)
    GTEST_SKIP() << "this needs another libfabric, and no sanitizer";
  Besieged server({kReliableUdp});
  const Card card = server.card();
  Process stock([&] { become_unloader(STOCK_LIBRARY, kReliableUdp, card); });
  server.expect_lines(1, kNotWeft);
  stock.kill();
}

}  // namespace
}  // namespace weft::faults
