// tcp connections from what is not a well-behaved Weft, each to an endpoint that the test has started.
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "engine/wire/frames.h"
#include "fixture/siege.h"
#include "fixture/unloader.h"
#include "transport/resume/wire.h"
#include "transport/stream/frame_parser.h"

namespace weft::faults {
namespace {

using testing::HasSubstr;

template <class Header>
std::string frame(const Header& header, std::string_view payload = {}) {
  return raw(FramePrefix{sizeof header, static_cast<uint32_t>(payload.size())}) + raw(header) +
         std::string(payload);
}

sockaddr_in loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// What a real endpoint says first over tcp, taken down by a listener of the test's own.
std::string overhear_greeting(const std::string& key, std::string_view answer = {},
                              const char* expected_cause = "") {
  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0));
  const sockaddr_in any_port = loopback(0);
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&any_port), sizeof any_port));
  checked(listen(listener, 1));
  Card card{.name_size = sizeof any_port};
  socklen_t size = sizeof any_port;
  checked(getsockname(listener, reinterpret_cast<sockaddr*>(card.name.data()), &size));

  const Process dialer([&] {
    Node node({.provider = "tcp", .auth_key = key});
    const Op receive = node.receive(node.meet(card), 1);
    const Op send = node.send(0, 1, 8, FI_DELIVERY_COMPLETE);
    EXPECT_NE(node.wait(send), 0);
    EXPECT_NE(node.wait(receive), 0);
    EXPECT_THAT(send->cause, HasSubstr(expected_cause));
  });
  pollfd waiting{.fd = listener, .events = POLLIN};
  await([&] { return poll(&waiting, 1, 0) == 1; });
  waiting.fd = checked(accept(listener, nullptr, nullptr));
  await([&] { return poll(&waiting, 1, 0) == 1; });
  // The dialer has inherited it.
  shutdown(listener, SHUT_RDWR);
  close(listener);
  say(waiting.fd, answer);
  shutdown(waiting.fd, SHUT_WR);
  return hear_out(waiting.fd);
}

void commit_over_tcp(Besieged& server, const std::vector<Offence>& offences) {
  for (const auto& [bytes, reason] : offences) {
    const int fd = connect_to(server.card(), SOCK_STREAM);
    say(fd, bytes);
    server.expect_dropped({fd}, reason);
  }
}

void talk_nonsense(Besieged& server) {
  commit_over_tcp(server, {{garbage(kMiB), kNotWeft},
                           {"GET / HTTP/1.1\r\n\r\n", kNotWeft},
                           {kNextVersion, kOtherVersion},
                           {kPreamble + garbage(kMiB), "a frame with a header of"},
                           {kPreamble + raw(FramePrefix{8, UINT32_MAX}), "a payload of 4294967295"},
                           {kPreamble + raw(FramePrefix{UINT32_MAX - 7, 0}), "a header of 4294967288"},
                           {kPreamble + frame(wire::Hello{{wire::Kind::kHello}}), "no greeting"},
                           {kPreamble + frame(wire::Eager{{wire::Kind::kEager}, 99}, "data"), "stranger"}});
}

// None of them may be given the memory that it asks for.
void fall_silent(Besieged& server) {
  const uint32_t most = kTcpTraits.max_payload;
  const std::array<std::string, 4> openings{
      "", "WE", kPreamble, kPreamble + raw(FramePrefix{8, most}) + raw(wire::BaseHeader{wire::Kind::kHello})};
  std::vector<int> strangers;
  for (int i = 0; i < 100; ++i)
    say(strangers.emplace_back(connect_to(server.card(), SOCK_STREAM)), openings[i % 4]);
  server.expect_dropped(strangers, "greeting");
}

using TcpStrangers = OnProvider;

TEST_P(TcpStrangers, AreDroppedWithOneLineEach) {
  Besieged server({provider()});
  talk_nonsense(server);
}

TEST_P(TcpStrangers, ThatFallSilentAreDroppedInTime) {
  Besieged server({provider()});
  fall_silent(server);
}

TEST_P(TcpStrangers, AreHeldOnlyInSmallNumbers) {
  for (const bool connected : {false, true}) {
    const Besieged server({.provider = provider(), .connected = connected});
    std::deque<SilentStranger> strangers;
    server.expect_few_strangers_held([&] { strangers.emplace_back(connect_to(server.card(), SOCK_STREAM)); });
  }
}

TEST_P(TcpStrangers, ThatStallInTheKeysHandshakeAreHeldOnlyInSmallNumbers) {
  const std::string challenge = overhear_greeting("the right key");
  const Besieged server({.provider = provider(), .auth_key = "the right key"});
  std::deque<SilentStranger> strangers;
  server.expect_few_strangers_held([&] {
    const int fd = connect_to(server.card(), SOCK_STREAM);
    strangers.emplace_back(fd);
    say(fd, challenge);
  });
}

TEST_P(TcpStrangers, NeverBecomeConnectionRequests) {
  const std::string connectionless = overhear_greeting("");
  Besieged server({.provider = provider(), .connected = true});
  talk_nonsense(server);
  commit_over_tcp(server, {{connectionless, "cannot talk to a passive one"}});
  fall_silent(server);
}

TEST_P(TcpStrangers, ThatGreetAndThenLieAreDropped) {
  using wire::Kind;
  auto call = load<resume::Call>(
      reinterpret_cast<const std::byte*>(&overhear_greeting("").at(sizeof(Preamble) + sizeof(FramePrefix))));
  const wire::Hello hello{.base = {Kind::kHello},
                          .oldest_version = kWireVersion,
                          .newest_version = kWireVersion,
                          .incarnation = 1,
                          .name = call.name};
  // Each liar needs a session of its own.
  const auto greet = [&] {
    call.token[0] = std::byte(std::to_integer<int>(call.token[0]) + 1);
    return kPreamble + frame(call) + frame(hello);
  };
  const wire::BaseHeader unsolicited{Kind::kRts, wire::kUnsolicited, 0, static_cast<uint8_t>(Space::kPlain),
                                     1};
  const std::string chunk = frame(wire::Chunk{{.kind = Kind::kData, .id = 1}}, garbage(64));
  Besieged server({provider()});
  commit_over_tcp(
      server, {{greet() + frame(wire::BaseHeader{Kind{99}}), "kind 99"},
               {greet() + frame(wire::BaseHeader{Kind::kEager}), "a header of 8 bytes"},
               {greet() + frame(wire::Rts{unsolicited, 0, 0, UINT64_MAX}), "an RTS for"},
               {greet() + frame(wire::Rts{unsolicited, 0, 0, uint64_t{1} << 40}) + chunk, "unasked"},
               {greet() + frame(wire::Rts{unsolicited, 0, 0, 8}) + chunk, "lost the tcp link"},
               {greet() + chunk, "unknown transfer"},
               {greet() + frame(wire::Cts{{Kind::kCts}, kMiB}), "a CTS for the unknown transfer"},
               {greet() + frame(wire::BaseHeader{.kind = Kind::kAck, .id = UINT32_MAX}), "never made"},
               {greet() + frame(wire::Write{{.kind = Kind::kWrite, .detail = 255}}), "lost the tcp link"}});
}

TEST_P(TcpStrangers, WithoutTheKeyAreNotHeard) {
  const std::string unkeyed = overhear_greeting("");
  const std::string replayed = overhear_greeting("the right key");
  EXPECT_THAT(replayed, testing::Not(HasSubstr("the right key")));
  Besieged server({.provider = provider(), .auth_key = "the right key"});
  commit_over_tcp(
      server,
      {{unkeyed, "key"}, {replayed, "stranger"}, {replayed + unkeyed.substr(kPreamble.size()), "key"}});
}

TEST_P(TcpStrangers, IncludeAStockLibfabric) {
  if (kSanitized || access(STOCK_LIBRARY, R_OK) != 0)
    GTEST_SKIP() << "this needs another libfabric, and no sanitizer";
  Besieged server({provider()});
  const Card card = server.card();
  Process stock([&] { become_unloader(STOCK_LIBRARY, "tcp;ofi_rxm", card); });
  await([&] { return stock.ended() || server.has_logged(kNotWeft); });
  server.expect_logged(kNotWeft);
  stock.kill();
}

ON_PROVIDERS(TcpStrangers, "tcp", "weft");

TEST(TcpStrangersThatAreDialed, FailTheOperationsWithTheReason) {
  overhear_greeting("", garbage(100), kNotWeft.c_str());
  overhear_greeting("", kNextVersion, kOtherVersion.c_str());
  overhear_greeting("", "", "without a greeting");
}

}  // namespace
}  // namespace weft::faults
