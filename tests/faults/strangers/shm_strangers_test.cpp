// shm connections from what is not a well-behaved Weft, each to an endpoint that the test has started.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

#include "fixture/siege.h"
#include "transport/shm/local_socket.h"
#include "transport/shm/segment.h"

namespace weft::faults {
namespace {

int connect_over_shm(const Card& card) {
  sockaddr_un name{.sun_family = AF_UNIX};
  const size_t size =
      fmt::format("weft/{}", card.name.data()).copy(name.sun_path + 1, sizeof name.sun_path - 1);
  const int fd = checked(socket(AF_UNIX, SOCK_STREAM, 0));
  checked(connect(fd, reinterpret_cast<sockaddr*>(&name), offsetof(sockaddr_un, sun_path) + 1 + size));
  return fd;
}

// Hands `file` over as a dialer does with its shared memory.
int connect_with_file(const Card& card, std::string greeting, int file) {
  const int fd = connect_over_shm(card);
  iovec data{greeting.data(), greeting.size()};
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
  Besieged server({"shm"});
  for (const auto& [bytes, reason] : std::vector<Offence>{{garbage(100), kNotWeft},
                                                          {kNextVersion, kOtherVersion},
                                                          {kPreamble, "carries no shared memory"}}) {
    const int fd = connect_over_shm(server.card());
    say(fd, bytes);
    server.expect_dropped({fd}, reason);
  }
  const auto offer = [&](int file, const char* reason) {
    server.expect_dropped({connect_with_file(server.card(), raw(shm::Greeting{}), file)}, reason);
  };
  offer(segment(kWhole, 0), "not a sealed file");
  offer(segment(4 * kKiB, kSealed), "not a sealed file");
  offer(checked(open("/dev/null", O_RDONLY)), "not a sealed file");
  offer(segment(kWhole, kSealed | F_SEAL_WRITE), "cannot map");
  offer(segment(kWhole, kSealed, shm::Mark{shm::stamp_of(0), 255, 0}), "a header of 2040 bytes");
  offer(segment(kWhole, kSealed, shm::Mark{shm::stamp_of(0), 1, 0x7fffff}), "a payload of 8388607");
  offer(segment(kWhole, kSealed, shm::Mark{shm::stamp_of(0), 8, 0}), "no greeting");
}

TEST(ShmStrangers, ThatFallSilentAreDroppedInTime) {
  Besieged server({"shm"});
  server.expect_dropped({connect_over_shm(server.card())}, "no greeting within");
}

TEST(ShmStrangers, AreHeldOnlyInSmallNumbers) {
  const Besieged server({"shm"});
  std::deque<SilentStranger> strangers;
  server.expect_few_strangers_held([&] { strangers.emplace_back(connect_over_shm(server.card())); });
}

TEST(ShmStrangers, IncludeEveryOtherUser) {
  constexpr uid_t kNobody = 65534;
  const Cue switched;
  Process([&] {
    setuid(kNobody) == 0 && geteuid() != 0 ? switched.give() : void();
    _exit(EXIT_SUCCESS);
  }).join();
  if (!switched.given() || geteuid() == kNobody) GTEST_SKIP() << "this needs root";

  Besieged server({"shm"});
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
