// Connections from what is not a well-behaved Weft, each to an endpoint that the test has started.
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "engine/wire.h"
#include "fixture/node.h"
#include "fixture/unloader.h"
#include "transport/frame_parser.h"
#include "transport/shm/segment.h"

namespace weft::faults {
namespace {

using testing::HasSubstr;

template <class T>
std::string raw(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Header>
std::string frame(const Header& header, std::string_view payload = {}) {
  return raw(FramePrefix{sizeof header, static_cast<uint32_t>(payload.size())}) + raw(header) +
         std::string(payload);
}

std::string garbage(size_t size) { return {pattern(7, size).data(), size}; }

sockaddr_in loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int connect_over_tcp(const Card& card) {
  const int fd = checked(socket(AF_INET, SOCK_STREAM, 0));
  checked(connect(fd, reinterpret_cast<const sockaddr*>(card.name.data()), card.name_size));
  return fd;
}

int connect_over_shm(const Card& card) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const size_t size =
      fmt::format("weft/{}", card.name.data()).copy(name.sun_path + 1, sizeof name.sun_path - 1);
  const int fd = checked(socket(AF_UNIX, SOCK_STREAM, 0));
  checked(connect(fd, reinterpret_cast<sockaddr*>(&name), offsetof(sockaddr_un, sun_path) + 1 + size));
  return fd;
}

// Being cut off half-way is no surprise to a stranger.
void say(int fd, std::string_view bytes) { send(fd, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

// Until the other end hangs up.
std::string hear_out(int fd) {
  std::string heard;
  await([&] {
    std::array<char, 4096> block;
    const ssize_t size = recv(fd, block.data(), block.size(), MSG_DONTWAIT);
    if (size > 0) heard.append(block.data(), size);
    return size == 0 || (size < 0 && errno != EAGAIN);
  });
  close(fd);
  return heard;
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
  close(listener);
  say(waiting.fd, answer);
  shutdown(waiting.fd, SHUT_WR);
  return hear_out(waiting.fd);
}

// A server that exchanges checked messages with a real client for as long as the test lasts.
class Besieged {
 public:
  explicit Besieged(const std::string& provider, const std::string& key = "")
      : server_([&] { serve(provider, key); }), client_([&] { ask(provider, key); }) {
    answers_.await();
  }
  ~Besieged() { over_.give(); }

  [[nodiscard]] Card card() const { return box_.get(); }

  // The server must hang up on each of `strangers`, with one line each, and still answer its client.
  void expect_dropped(const std::vector<int>& strangers, const std::string& reason) {
    for (const int fd : strangers) hear_out(fd);
    await([&] { return occurrences(new_log(), "\n") >= strangers.size(); });
    answers_.await(answers_.count() + 2);
    const std::string lines = new_log();
    EXPECT_EQ(occurrences(lines, "\n"), strangers.size()) << lines;
    EXPECT_EQ(occurrences(lines, reason), strangers.size()) << reason << " is not in " << lines;
    logged_ += lines.size();
  }

  [[nodiscard]] bool has_logged(const std::string& reason) const {
    return server_.log_lines_with(reason) != 0;
  }
  void expect_logged(const std::string& reason) const {
    await([&] { return has_logged(reason); });
    answers_.await(answers_.count() + 2);
  }

 private:
  static constexpr size_t kMostMemory = 5 * kMiB;

  [[nodiscard]] std::string new_log() const { return server_.log().substr(logged_); }

  void serve(const std::string& provider, const std::string& key) {
    set("FI_WEFT_GREETING_LIMIT", "1s");
    Node node({.provider = provider, .auth_key = key});
    box_.put(node.card());
    const size_t heap = heap_bytes();
    for (uint64_t tag = 1; tag != 0;) {
      const Op question = node.receive(FI_ADDR_UNSPEC, Node::kAnyTag, kKiB);
      node.complete(question);
      tag = question->tag;
      ASSERT_TRUE(tag == 0 || tag == answers_.count() + 1U) << "a stranger's message got in";
      ASSERT_LT(heap_bytes(), heap + kMostMemory);
      answers_.give();
    }
  }

  void ask(const std::string& provider, const std::string& key) {
    Node node({.provider = provider, .auth_key = key});
    const fi_addr_t peer = node.meet(card());
    for (int tag = 1; !over_.given(); ++tag, node.progress(1ms)) {
      node.complete(node.send(peer, tag, kKiB, FI_DELIVERY_COMPLETE));
    }
    node.complete(node.send(peer, 0, kKiB));
  }

  Mailbox box_;
  Cue answers_;
  Cue over_;
  size_t logged_ = 0;
  Process server_;
  Process client_;
};

struct Offence {
  std::string bytes;
  std::string reason;
};

void commit_over_tcp(Besieged& server, const std::vector<Offence>& offences) {
  for (const auto& [bytes, reason] : offences) {
    const int fd = connect_over_tcp(server.card());
    say(fd, bytes);
    server.expect_dropped({fd}, reason);
  }
}

const std::string kPreamble = raw(Preamble{});
const std::string kNextVersion = raw(Preamble{.version = kWireVersion + 1});
const std::string kOtherVersion = fmt::format("speaks wire version {}", kWireVersion + 1);
const std::string kNotWeft = "does not speak Weft's protocol";

using TcpStrangers = OnProvider;

TEST_P(TcpStrangers, AreDroppedWithOneLineEach) {
  Besieged server(provider());
  commit_over_tcp(server, {{garbage(kMiB), kNotWeft},
                           {"GET / HTTP/1.1\r\n\r\n", kNotWeft},
                           {kNextVersion, kOtherVersion},
                           {kPreamble + garbage(kMiB), "a frame with a header of"},
                           {kPreamble + raw(FramePrefix{8, UINT32_MAX}), "a payload of 4294967295"},
                           {kPreamble + raw(FramePrefix{UINT32_MAX - 7, 0}), "a header of 4294967288"},
                           {kPreamble + frame(wire::Hello{{wire::Kind::kHello}}), "no greeting"},
                           {kPreamble + frame(wire::Message{{wire::Kind::kMessage}, 99}, "data"), "kind"}});
}

// None of them may be given the memory that it asks for.
TEST_P(TcpStrangers, ThatFallSilentAreDroppedInTime) {
  const uint32_t most = kTcpTraits.max_payload;
  const std::array<std::string, 4> openings{
      "", "WE", kPreamble, kPreamble + raw(FramePrefix{8, most}) + raw(wire::Lead{wire::Kind::kHello})};
  Besieged server(provider());
  std::vector<int> strangers;
  for (int i = 0; i < 100; ++i) say(strangers.emplace_back(connect_over_tcp(server.card())), openings[i % 4]);
  server.expect_dropped(strangers, "greeting");
}

TEST_P(TcpStrangers, ThatGreetAndThenLieAreDropped) {
  using wire::Kind;
  const std::string greeting =
      overhear_greeting("").substr(0, sizeof(Preamble) + sizeof(FramePrefix) + sizeof(wire::Hello));
  const wire::Lead pushed{Kind::kAnnounce, wire::kPushed, 0, static_cast<uint8_t>(Space::kPlain), 1};
  const std::string chunk = frame(wire::Chunk{{.kind = Kind::kData, .id = 1}}, garbage(64));
  Besieged server(provider());
  commit_over_tcp(
      server, {{greeting + frame(wire::Lead{Kind{99}}), "kind 99"},
               {greeting + frame(wire::Lead{Kind::kMessage}), "a header of 8 bytes"},
               {greeting + frame(wire::Announce{{pushed}, UINT64_MAX}), "announced a message of"},
               {greeting + frame(wire::Announce{{pushed}, uint64_t{1} << 40}) + chunk, "unasked"},
               {greeting + frame(wire::Announce{{pushed}, 8}) + chunk, "lost the tcp link"},
               {greeting + chunk, "unknown transfer"},
               {greeting + frame(wire::Fetch{{Kind::kFetch}, kMiB}), "not announced"},
               {greeting + frame(wire::Lead{.kind = Kind::kAck, .id = UINT32_MAX}), "never made"},
               {greeting + frame(wire::Write{{.kind = Kind::kWrite, .detail = 255}}), "lost the tcp link"}});
}

TEST_P(TcpStrangers, WithoutTheKeyAreNotHeard) {
  const std::string unkeyed = overhear_greeting("");
  const std::string replayed = overhear_greeting("the right key");
  EXPECT_THAT(replayed, testing::Not(HasSubstr("the right key")));
  Besieged server(provider(), "the right key");
  commit_over_tcp(
      server,
      {{unkeyed, "key"}, {replayed, "stranger"}, {replayed + unkeyed.substr(kPreamble.size()), "key"}});
}

TEST_P(TcpStrangers, IncludeAStockLibfabric) {
  if (kSanitized || access(STOCK_LIBRARY, R_OK) != 0)
    GTEST_SKIP() << "this needs another libfabric, and no sanitizer";
  Besieged server(provider());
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

// Hands `file` over as a dialer does with its shared memory.
int connect_with_file(const Card& card, std::string preamble, int file) {
  const int fd = connect_over_shm(card);
  iovec data{preamble.data(), preamble.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
  const msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  *rights = {.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  checked(sendmsg(fd, &message, MSG_NOSIGNAL));
  close(file);
  return fd;
}

int segment(size_t size, int seals, std::optional<shm::Mark> first_record = {}) {
  const int file = checked(memfd_create("stranger", MFD_ALLOW_SEALING));
  checked(ftruncate(file, static_cast<off_t>(size)));
  if (first_record) checked(pwrite(file, &*first_record, sizeof *first_record, offsetof(shm::Layout, rings)));
  checked(fcntl(file, F_ADD_SEALS, seals));
  return file;
}

constexpr size_t kWhole = sizeof(shm::Layout);
constexpr int kSealed = F_SEAL_SHRINK | F_SEAL_GROW;

TEST(ShmStrangers, AreDroppedWithOneLineEach) {
  Besieged server("shm");
  for (const auto& [bytes, reason] : std::vector<Offence>{{garbage(100), kNotWeft},
                                                          {kNextVersion, kOtherVersion},
                                                          {kPreamble, "carries no shared memory"}}) {
    const int fd = connect_over_shm(server.card());
    say(fd, bytes);
    server.expect_dropped({fd}, reason);
  }
  const auto offer = [&](int file, const char* reason) {
    server.expect_dropped({connect_with_file(server.card(), kPreamble, file)}, reason);
  };
  offer(segment(kWhole, 0), "not a sealed file");
  offer(segment(4 * kKiB, kSealed), "not a sealed file");
  offer(checked(open("/dev/null", O_RDONLY)), "not a sealed file");
  offer(segment(kWhole, kSealed | F_SEAL_WRITE), "cannot map");
  offer(segment(kWhole, kSealed, shm::Mark{shm::stamp_of(0), 255, 0}), "a header of 2040 bytes");
  offer(segment(kWhole, kSealed, shm::Mark{shm::stamp_of(0), 1, 0xffffff}), "a payload of 16777215");
  offer(segment(kWhole, kSealed, shm::Mark{shm::stamp_of(0), 8, 0}), "no greeting");
}

TEST(ShmStrangers, ThatFallSilentAreDroppedInTime) {
  Besieged server("shm");
  server.expect_dropped({connect_over_shm(server.card()),
                         connect_with_file(server.card(), kPreamble, segment(kWhole, kSealed))},
                        "no greeting within");
}

TEST(ShmStrangers, IncludeEveryOtherUser) {
  constexpr uid_t kNobody = 65534;
  const Cue switched;
  Process([&] {
    setuid(kNobody) == 0 && geteuid() != 0 ? switched.give() : void();
    _exit(EXIT_SUCCESS);
  }).join();
  if (!switched.given() || geteuid() == kNobody) GTEST_SKIP() << "this needs root";

  Besieged server("shm");
  const Process intruder([&] {
    checked(setuid(kNobody));
    hear_out(connect_over_shm(server.card()));
    _exit(EXIT_SUCCESS);
  });
  server.expect_logged("from another user");

  const Process other_user([&] {
    Node node({.provider = "shm"});
    const fi_addr_t peer = node.meet(server.card());
    checked(seteuid(kNobody));
    EXPECT_EQ(node.try_inject(peer, 1, 8), -FI_EACCES);
    checked(seteuid(0));
  });
}

}  // namespace
}  // namespace weft::faults
