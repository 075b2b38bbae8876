// Who gets an answer over the network.
#include "runtime/reports/inquiry.h"

#include <rdma/fi_tagged.h>

#include "api/info.h"
#include "client/domain.h"
#include "runtime/reports/contact.h"
#include "unit/fresh_process.h"

namespace weft::inquiry_test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using Outcome = Inquiry::Outcome;
using Environment = std::map<std::string, std::string>;

void must_succeed(const char* name, const tools::Call& call) { ASSERT_GE(call(), 0) << name; }

// An endpoint that knows itself, and whose program never calls again.
class Subject {
 public:
  explicit Subject(const char* provider) : domain_(offer_of(provider), must_succeed) {
    fid_av* addresses = domain_.open_av();
    endpoint = domain_.open_endpoint(domain_.open_cq({}), addresses);
    domain_.enable(endpoint);
    const std::string name = tools::name_of(&endpoint->fid, must_succeed);
    self = domain_.insert(addresses, name);
    address = Address::decode(kOpaqueFormat, name.data(), name.size()).value();
  }

  fid_ep* endpoint;
  fi_addr_t self;
  Address address;

 private:
  static tools::Info offer_of(const char* provider) {
    const InfoPtr hints = allocate_info();
    set_name(hints->fabric_attr->prov_name, provider);
    hints->ep_attr->type = FI_EP_RDM;
    hints->caps = FI_TAGGED;
    fi_info* info = nullptr;
    EXPECT_EQ(fi_getinfo(FI_VERSION(2, 0), nullptr, nullptr, 0, hints.get(), &info), 0);
    return tools::Info(info);
  }

  tools::Domain domain_;
};

Environment in_job(Environment more = {}) {
  more.insert({{"OMPI_COMM_WORLD_RANK", "7"}, {"FI_TCP_IFACE", "lo"}});
  return more;
}

Inquiry::Reply ask(const Contact& contact) {
  Inquiry inquiry(30s);
  inquiry.ask(contact.to_string(), true);
  return inquiry.next().value();
}

TEST(Inquiry, IsAnsweredToWhoeverHoldsTheName) {
  in_fresh_process(in_job(), [] {
    const Subject subject("weft");
    const Contact contact{"tcp", subject.address};
    const Inquiry::Reply reply = ask(contact);
    EXPECT_EQ(reply.outcome, Outcome::kAnswered);
    EXPECT_THAT(reply.text, HasSubstr("\"rank\": 7"));
    EXPECT_THAT(reply.text, HasSubstr("\"index\": 0"));
    EXPECT_THAT(reply.text, HasSubstr(contact.to_string()));
    EXPECT_EQ(ask(contact.at(subject.address.with_secret({1}))).outcome, Outcome::kGone);
    EXPECT_EQ(ask({"tcp", subject.address.without_secret(), true, "a guess"}).outcome, Outcome::kDenied);
  });
}

TEST(Inquiry, IsAnsweredWithoutTheKeyThatItProved) {
  for (const auto& [provider, transport] : {std::pair{"tcp", "tcp"}, {"udp;ofi_rxd", "udp"}}) {
    const auto body = [provider = provider, transport = transport] {
      const Subject subject(provider);
      const Inquiry::Reply reply = ask({transport, subject.address, true});
      EXPECT_EQ(reply.outcome, Outcome::kAnswered);
      EXPECT_THAT(reply.text, HasSubstr(".keyed\""));
      EXPECT_THAT(reply.text, Not(HasSubstr("736573616d65")));
      EXPECT_EQ(ask({transport, subject.address, true, "barley"}).outcome, Outcome::kDenied);
    };
    in_fresh_process(in_job({{"FI_WEFT_AUTH_KEY", "sesame"}}), body);
  }
}

TEST(Inquiry, IsDeniedOutsideAJobAndWhenSwitchedOff) {
  for (const Environment& environment :
       {Environment{{"FI_TCP_IFACE", "lo"}}, in_job({{"FI_WEFT_INSPECT", "0"}})}) {
    in_fresh_process(environment, [] {
      const Subject subject("weft");
      EXPECT_EQ(ask({"tcp", subject.address}).outcome, Outcome::kDenied);
    });
  }
}

TEST(Inquiry, FindsAClosedEndpointGone) {
  in_fresh_process(in_job(), [] {
    const Address address = Subject("weft").address;
    EXPECT_EQ(ask({"tcp", address}).outcome, Outcome::kGone);
  });
}

TEST(Contact, IsRefusedIfItIsDamaged) {
  for (const char* text : {"", "tcp", "tcp.xy", "tcp.09", "tcp.010"})
    EXPECT_THROW(Contact::parse(text), Failure) << text;
  for (const char* text : {"", "00", "00.00"}) EXPECT_THROW(ReportAddress::parse(text), Failure) << text;
}

}  // namespace
}  // namespace weft::inquiry_test
