// The names of shm endpoints, as fi_shm(7) describes them.
#include <gmock/gmock.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include "fixture/hosts.h"
#include "fixture/node.h"

namespace weft::faults::local_names_test {
namespace {

Card card_of(std::string_view name) {
  Card card{.name_size = name.size() + 1};
  name.copy(card.name.data(), name.size());
  return card;
}

void call_once(const char* name, const tools::Call& call) { ASSERT_GE(call(), 0) << name; }

// An endpoint that has no address yet.
struct Unnamed {
  explicit Unnamed(const char* node = nullptr, const char* service = nullptr)
      : domain(find(node, service), call_once) {}

  static tools::Info find(const char* node, const char* service) {
    const tools::Info hints(fi_allocinfo());
    hints->caps = FI_TAGGED;
    hints->addr_format = FI_ADDR_STR;
    hints->fabric_attr->prov_name = strdup("shm");
    fi_info* info = nullptr;
    const uint64_t flags = node != nullptr || service != nullptr ? FI_SOURCE : 0;
    if (fi_getinfo(FI_VERSION(2, 0), node, service, flags, hints.get(), &info) != 0) give_up("fi_getinfo");
    return tools::Info(info);
  }
  [[nodiscard]] std::string name() const {
    const std::string bytes = tools::name_of(&endpoint->fid, call_once);
    return bytes.substr(0, bytes.size() - 1);
  }
  void expect_message_from(Node& sender, fi_addr_t address) const {
    ASSERT_EQ(fi_trecv(endpoint, nullptr, 0, nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr), 0);
    const Op sent = sender.send(address, 1, 0);
    fi_cq_entry entry{};
    sender.serve_until([&] { return fi_cq_read(queue, &entry, 1) == 1; });
    sender.complete(sent);
  }

  tools::Domain domain;
  fid_cq* queue = domain.open_cq({});
  fid_av* addresses = domain.open_av();
  fid_ep* endpoint = domain.open_endpoint(queue, addresses);
};

// Names are shared by all processes of a network namespace.
class LocalNames : public testing::Test {
  void SetUp() override {
    if (!can_make_namespaces()) GTEST_SKIP() << "this needs root or unprivileged user namespaces";
  }
};

TEST_F(LocalNames, ANodeAloneServesSeveralEndpoints) {
  const Process actor([] {
    Node sender(std::string("shm"));
    const std::array endpoints{Unnamed("node"), Unnamed("node"), Unnamed("node")};
    for (const Unnamed& each : endpoints) ASSERT_EQ(fi_enable(each.endpoint), 0);
    EXPECT_EQ(endpoints[0].name(), "fi_shm://node");
    EXPECT_THAT(endpoints[1].name(), testing::StartsWith("fi_shm://node:"));
    for (const Unnamed& each : endpoints) each.expect_message_from(sender, sender.meet(card_of(each.name())));
  });
}

TEST_F(LocalNames, AServiceOrASchemeOfTheProgramsOwnServesOne) {
  const Process actor([] {
    using Place = std::pair<const char*, const char*>;
    for (const auto& [node, service] :
         {Place{"node", "7"}, Place{nullptr, "7"}, Place{"job://rank0", nullptr}}) {
      const Unnamed first(node, service), second(node, service);
      EXPECT_EQ(fi_enable(first.endpoint), 0);
      EXPECT_EQ(fi_enable(second.endpoint), -FI_EADDRINUSE);
    }
  });
}

TEST_F(LocalNames, SetnameTakesAnyText) {
  const Process actor([] {
    Node sender(std::string("shm"));
    for (std::string name :
         {"job://rank0", "fi_own://rank1", "fi_shm://rank2", "a name without a scheme", "r3"}) {
      SCOPED_TRACE(name);
      const Unnamed named, rival;
      ASSERT_EQ(fi_setname(&named.endpoint->fid, name.data(), name.size() + 1), 0);
      ASSERT_EQ(fi_enable(named.endpoint), 0);
      EXPECT_EQ(named.name(), name);
      EXPECT_EQ(fi_setname(&rival.endpoint->fid, name.data(), name.size() + 1), -FI_EADDRINUSE);
      named.expect_message_from(sender, sender.meet(card_of(name)));

      // The string itself, the string through a pointer, and the node of a service are one address.
      const std::array indices{named.domain.insert_in_place(named.addresses, name),
                               named.domain.insert(named.addresses, name), fi_addr_t{2}};
      ASSERT_EQ(fi_av_insertsvc(named.addresses, name.c_str(), nullptr, nullptr, 0, nullptr), 1);
      std::array<std::array<char, FI_NAME_MAX>, 3> listed{};
      for (size_t i = 0, size = 0; i < indices.size(); ++i)
        ASSERT_EQ(fi_av_lookup(named.addresses, indices.at(i), listed.at(i).data(), &(size = FI_NAME_MAX)),
                  0);
      EXPECT_THAT(listed, testing::Each(listed[0]));
    }
  });
}

}  // namespace
}  // namespace weft::faults::local_names_test
