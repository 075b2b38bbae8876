#include "transport/accept/listener.h"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/resource.h>

#include "base/event/poller.h"
#include "transport/sockets.h"

namespace weft {
namespace {

// Binding an endpoint to a queue can move its listener to a poller that has never needed a timer.
TEST(Listener, OutlastsALackOfDescriptorsInANewPoller) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "UBSan needs a pipe to check an object's type";
#endif
  sockaddr_storage address{};
  socklen_t size = Address::loopback(AF_INET).to_sockaddr(address);
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  Descriptor server(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  ASSERT_EQ(bind(server.get(), name, size), 0);
  ASSERT_EQ(getsockname(server.get(), name, &size), 0);

  Poller first;
  Poller second;
  Listener listener(first, std::move(server));
  bool accepted = false;
  listener.listen();
  struct : Acceptor {
    void on_link(std::unique_ptr<Link> /*link*/) override {}
    void on_lack_of_descriptors() noexcept override { told = true; }
    bool told = false;
  } acceptor;
  listener.accept_with([&](Descriptor) { accepted = true; }, acceptor);
  second.absorb(first);
  const Descriptor client(socket(AF_INET, SOCK_STREAM, 0), "socket");
  ASSERT_EQ(connect(client.get(), name, size), 0);

  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{1, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  listener.accept_waiting();
  second.progress();
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_FALSE(accepted);
  EXPECT_TRUE(acceptor.told);

  for (const auto deadline = Clock::now() + std::chrono::seconds(30); !accepted; second.progress())
    ASSERT_LT(Clock::now(), deadline);
}

}  // namespace
}  // namespace weft
