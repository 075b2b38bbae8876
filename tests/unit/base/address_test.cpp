#include "base/net/address.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <rdma/fabric.h>

#include <bit>
#include <cstring>

#include "base/failure.h"
#include "base/net/interfaces.h"

namespace weft {
namespace {

Address at(std::string_view text) { return Address::parse(text).value(); }

TEST(Address, ReadsEveryStringForm) {
  const std::pair<const char*, const char*> cases[] = {
      {"fi_sockaddr_in://192.0.2.1:7471", "fi_sockaddr_in://192.0.2.1:7471"},
      {"fi_sockaddr://192.0.2.1:7471?qos=3", "fi_sockaddr_in://192.0.2.1:7471"},
      {"fi_sockaddr://192.0.2.1", "fi_sockaddr_in://192.0.2.1:0"},
      {"fi_sockaddr_in://:80/field", "fi_sockaddr_in://0.0.0.0:80"},
      {"fi_sockaddr://[2001:db8::1]:1", "fi_sockaddr_in6://[2001:db8::1]:1"},
      {"fi_sockaddr_in6://[fe80::6:12%3]:65535", "fi_sockaddr_in6://[fe80::6:12%3]:65535"},
      {"fi_sockaddr_in6://", "fi_sockaddr_in6://[::]:0"},
      {"fi_shm://job:1", "fi_shm://job:1"},
      {"fi_ns://job:1", "fi_shm://job:1"},
      {"own://job:1", "fi_shm://job:1"}};
  for (const auto& [text, canonical] : cases) EXPECT_EQ(at(text).to_string(), canonical);
}

constexpr std::string_view kQuery = "?secret=000102030405060708090a0b0c0d0eff";

TEST(Address, KeepsItsSecretInEveryFormatButNotInLogs) {
  for (const std::string plain :
       {"fi_sockaddr_in://192.0.2.1:7471", "fi_sockaddr_in6://[fe80::6:12%3]:65535"}) {
    const Address address = at(plain + std::string(kQuery));
    EXPECT_EQ(address.secret(), (Address::Secret{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 255}));
    EXPECT_TRUE(address.well_formed());
    EXPECT_EQ(address.to_string(), plain);
    EXPECT_EQ(address.without_secret(), at(plain));
    EXPECT_EQ(address.encoded_size(kOpaqueFormat), Address::kOpaqueSize);
    for (const uint32_t format :
         std::initializer_list<uint32_t>{kOpaqueFormat, FI_SOCKADDR_IN, FI_ADDR_STR}) {
      std::vector<char> bytes(address.encoded_size(format));
      address.encode(format, bytes.data(), bytes.size());
      EXPECT_EQ(Address::decode(format, bytes.data(), bytes.size()), address);
      EXPECT_EQ(Address::decode(format, bytes.data(), bytes.size() - 2), std::nullopt);
    }
  }
}

TEST(Address, IsAnotherPeerWithAnotherSecret) {
  const Address plain = at("fi_sockaddr_in://192.0.2.1:7471");
  EXPECT_NE(plain.with_secret({1}).fingerprint(), plain.fingerprint());
  EXPECT_NE(plain.with_secret({1}).fingerprint(), plain.with_secret({2}).fingerprint());
  EXPECT_EQ(at("fi_sockaddr://[fe80::1%3]:1").with_secret({1}).fingerprint(),
            at("fi_sockaddr://[fe80::1%4]:1").with_secret({1}).fingerprint());
}

TEST(Address, RefusesWhatIsNotAnAddress) {
  for (const char* text :
       {"", "192.0.2.1:1", "fi_shm://", "fi_sockaddr_in://192.0.2.1:65536", "fi_sockaddr_in://192.0.2:1",
        "fi_sockaddr_in://[::1]:1", "fi_sockaddr_in6://192.0.2.1:1", "fi_sockaddr_in6://[::1:1",
        "fi_sockaddr_in://192.0.2.1:-1", "fi_sockaddr_ib://x", "fi_sockaddr://192.0.2.1:1?secret=00",
        "fi_sockaddr://192.0.2.1:1?secret=0g0102030405060708090a0b0c0d0eff"}) {
    EXPECT_EQ(Address::parse(text), std::nullopt) << text;
  }
}

TEST(Address, IgnoresWhatASockaddrDoesNotMean) {
  sockaddr_in in;
  std::memset(&in, 0xff, sizeof in);
  in.sin_family = AF_INET;
  in.sin_port = htons(9);
  in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  EXPECT_EQ(Address::from_sockaddr(&in, sizeof in), Address::loopback(AF_INET).with_port(9));
  EXPECT_EQ(Address::from_sockaddr(&in, sizeof in - 1), std::nullopt);
  EXPECT_EQ(Address::decode(FI_SOCKADDR_IN6, &in, SIZE_MAX), std::nullopt);
}

TEST(Address, ALongNameShortensToANameOfTheSameAddress) {
  const std::string stem(100, 'n');
  const Address address = Address::named(stem + "1");
  EXPECT_EQ(at(address.to_string()), address);
  EXPECT_NE(Address::named(stem + "2"), address);
  EXPECT_LE(address.encoded_size(FI_ADDR_STR), size_t{FI_NAME_MAX});
  EXPECT_EQ(Address::named(stem.substr(0, 31)).name(), stem.substr(0, 31));
}

TEST(Address, EncodingTruncatesAndReportsTheWholeSize) {
  std::string out(8, '#');
  EXPECT_EQ(at("fi_shm://abc").encode(FI_ADDR_STR, out.data(), 4), sizeof "fi_shm://abc");
  EXPECT_EQ(out, std::string("fi_\0####", 8));
  EXPECT_EQ(Address::loopback(AF_INET6).encode(FI_SOCKADDR, out.data(), 2), sizeof(sockaddr_in6));
  EXPECT_EQ(out.substr(4), "####");
}

TEST(Address, FingerprintIgnoresOnlyTheScope) {
  EXPECT_EQ(at("fi_sockaddr://[fe80::1%1]:5").fingerprint(), at("fi_sockaddr://[fe80::1%2]:5").fingerprint());
  EXPECT_NE(at("fi_sockaddr://[fe80::1]:5").fingerprint(), at("fi_sockaddr://[fe80::1]:6").fingerprint());
  EXPECT_NE(at("fi_sockaddr://[fe80::1]:5").fingerprint(), at("fi_sockaddr://[fe80::2]:5").fingerprint());
  EXPECT_NE(Address::wildcard(AF_INET).fingerprint(), 0U);
  EXPECT_NE(Address().fingerprint(), 0U);
}

using HostBytes = std::array<uint8_t, 16>;

RC_GTEST_PROP(Address, SurvivesEveryFormat, (bool is_ipv6, HostBytes host, uint16_t port, uint32_t scope)) {
  sockaddr_in in{.sin_family = AF_INET, .sin_port = port};
  sockaddr_in6 in6{.sin6_family = AF_INET6, .sin6_port = port, .sin6_scope_id = scope};
  std::memcpy(&in.sin_addr, host.data(), sizeof in.sin_addr);
  std::memcpy(&in6.sin6_addr, host.data(), sizeof in6.sin6_addr);
  const Address address =
      (is_ipv6 ? Address::from_sockaddr(&in6, sizeof in6) : Address::from_sockaddr(&in, sizeof in)).value();
  RC_ASSERT(address.well_formed());
  for (const uint32_t format : {FI_FORMAT_UNSPEC, FI_SOCKADDR, FI_SOCKADDR_IP, FI_ADDR_STR,
                                is_ipv6 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN}) {
    std::vector<char> bytes(address.encoded_size(format));
    address.encode(format, bytes.data(), bytes.size());
    RC_ASSERT(Address::decode(format, bytes.data(), bytes.size()) == address);
  }
}

TEST(Address, StrayBytesFromTheWireAreNoticed) {
  for (const Address& address :
       {Address(), at("fi_shm://a"), Address::loopback(AF_INET), Address::loopback(AF_INET6)}) {
    EXPECT_TRUE(address.well_formed());
    for (const size_t position : {0, 20, 39}) {
      auto bytes = std::bit_cast<std::array<uint8_t, sizeof(Address)>>(address);
      bytes[position] = 9;
      EXPECT_FALSE(std::bit_cast<Address>(bytes).well_formed()) << address.to_string() << " at " << position;
    }
  }
}

TEST(Address, ResolvesNumbersAndLocalhost) {
  EXPECT_EQ(Address::resolve("::1", "7", AF_UNSPEC), Address::loopback(AF_INET6).with_port(7));
  EXPECT_EQ(Address::resolve(nullptr, "7", AF_UNSPEC), Address::wildcard(AF_INET).with_port(7));
  EXPECT_EQ(Address::resolve("localhost", nullptr, AF_UNSPEC), Address::loopback(AF_INET));
  EXPECT_EQ(Address::resolve("fi_sockaddr://127.0.0.1:8", nullptr, AF_INET).port(), 8);
  EXPECT_THROW(Address::resolve("127.0.0.1", "65536", AF_INET), Failure);
  EXPECT_THROW(Address::resolve("127.0.0.1", "1", AF_INET6), Failure);
  EXPECT_THROW(Address::resolve_all("localhost", "1", AF_INET, /*numeric_only=*/true), Failure);
}

TEST(Address, NetworkKeepsOnlyThePrefix) {
  EXPECT_EQ(at("fi_sockaddr://10.255.255.255:1").network(12).host(), "10.240.0.0");
  EXPECT_EQ(at("fi_sockaddr://[fd00::1:2]:1").network(112).host(), "fd00::1:0");
}

TEST(Interfaces, TheLikeliestToReachAPeerComesFirst) {
  const auto make = [](const char* name, const char* host, uint64_t speed) {
    return Interface{.name = name, .address = Address::resolve(host, nullptr, AF_UNSPEC), .speed = speed};
  };
  std::vector interfaces{make("lo", "127.0.0.1", 0),
                         make("link", "fe80::1", 100),
                         make("docker0", "172.17.0.1", 100),
                         make("six", "fd00::1", 100),
                         make("slow", "10.0.0.1", 1),
                         make("fast", "10.1.0.1", 10),
                         make("br-0123abcd", "172.18.0.1", 100),
                         make("tun0", "10.8.0.1", 100)};
  sort_best_first(interfaces);
  std::string order;
  for (const Interface& interface : interfaces) order += interface.name + " ";
  EXPECT_EQ(order, "fast slow six tun0 docker0 br-0123abcd link lo ");
}

TEST(Interfaces, LoopbackIsListedAndRouted) {
  const auto interfaces = list_interfaces();
  const auto lo = std::find_if(interfaces.begin(), interfaces.end(),
                               [](const Interface& i) { return i.address == Address::loopback(AF_INET); });
  ASSERT_NE(lo, interfaces.end());
  EXPECT_EQ(lo->network, "127.0.0.0/8");
  EXPECT_GT(lo->mtu, 0U);
  EXPECT_EQ(source_toward(lo->address.with_port(9)), lo->address);
}

}  // namespace
}  // namespace weft
