#include <gmock/gmock.h>
#include <rdma/fi_domain.h>
#include <rdma/providers/fi_prov.h>

#include <climits>
#include <set>
#include <span>

#include "api/info.h"
#include "unit/fresh_process.h"

namespace weft {
namespace {

using testing::HasSubstr;

template <typename T>
std::string text_of(const T& value, fi_type type) {
  return fi_tostr(&value, type);
}

TEST(Tostr, NamesFlagsAndEnumerations) {
  EXPECT_EQ(text_of(FI_MSG | FI_SEND | 1, FI_TYPE_CAPS), "FI_MSG, FI_SEND, 0x1");
  EXPECT_EQ(text_of(uint64_t{0}, FI_TYPE_MODE), "");
  EXPECT_EQ(text_of(FI_MR_LOCAL | FI_MR_RAW, FI_TYPE_MR_MODE), "FI_MR_LOCAL, FI_MR_RAW");
  EXPECT_EQ(text_of(FI_EP_RDM, FI_TYPE_EP_TYPE), "FI_EP_RDM");
  EXPECT_EQ(text_of(FI_CSWAP_GT, FI_TYPE_ATOMIC_OP), "FI_CSWAP_GT");
  EXPECT_EQ(text_of(999, FI_TYPE_PROTOCOL), "Unknown (999)");
  EXPECT_EQ(text_of(fid{.fclass = FI_CLASS_CQ}, FI_TYPE_FID), "FI_CLASS_CQ");
  EXPECT_STREQ(fi_tostr(nullptr, FI_TYPE_VERSION), "2.6.0");
}

TEST(Tostr, KnowsEveryType) {
  const std::array<uint64_t, 64> zeroes{};
  for (int type = FI_TYPE_INFO; type <= FI_TYPE_WAIT_OBJ; ++type) {
    EXPECT_NE(text_of(zeroes, static_cast<fi_type>(type)), "Unknown type") << type;
  }
}

TEST(Tostr, NestsStructsAsYaml) {
  const InfoPtr info = allocate_info();
  info->addr_format = FI_SOCKADDR_IN;
  set_source(*info, Address::loopback(AF_INET).with_port(5));
  info->tx_attr->caps = FI_SEND;
  const std::string text = text_of(*info, FI_TYPE_INFO);
  EXPECT_THAT(text, testing::StartsWith("fi_info:\n    caps: [  ]\n"));
  EXPECT_THAT(text, HasSubstr("    src_addr: fi_sockaddr_in://127.0.0.1:5\n    dest_addr: (null)\n"));
  EXPECT_THAT(text, HasSubstr("    fi_tx_attr:\n        caps: [ FI_SEND ]\n"));
}

TEST(Tostr, StaysInsideTheCallersBuffer) {
  std::string buffer(8, '#');
  const fi_ep_type type = FI_EP_RDM;
  EXPECT_EQ(fi_tostr_r(buffer.data(), 6, &type, FI_TYPE_EP_TYPE), buffer.data());
  EXPECT_EQ(buffer, std::string("FI_EP\0##", 8));
  EXPECT_EQ(fi_tostr_r(buffer.data(), 0, &type, FI_TYPE_EP_TYPE), nullptr);
}

TEST(Strerror, HasASentenceForEachCodeOfEitherSign) {
  std::set<std::string> sentences;
  for (int code = FI_EOTHER; code < FI_ERRNO_MAX; ++code) sentences.insert(fi_strerror(code));
  EXPECT_EQ(sentences.size(), size_t{FI_ERRNO_MAX - FI_EOTHER});
  EXPECT_STREQ(fi_strerror(-FI_ENODATA), "No data available");
  EXPECT_STREQ(fi_strerror(INT_MIN), fi_strerror(FI_EOTHER));
}

TEST(Parameters, AreDefinedReadAndListed) {
  const auto body = [] {
    fi_provider provider{.name = "acme"};
    size_t size = 7;
    EXPECT_EQ(fi_param_get(&provider, "size", &size), -FI_ENOENT);
    for (const char* name : {"size", "unset", "bad"}) {
      EXPECT_EQ(fi_param_define(&provider, name, FI_PARAM_SIZE_T, "At most %d.", 5), 0);
    }
    EXPECT_EQ(fi_param_define(&provider, "mute", FI_PARAM_INT, "%.0s", ""), -FI_EINVAL);
    EXPECT_EQ(fi_param_get(&provider, "unset", &size), -FI_ENODATA);
    EXPECT_EQ(fi_param_get(&provider, "bad", &size), -FI_EINVAL);
    EXPECT_EQ(size, 7U);
    EXPECT_EQ(fi_param_get(&provider, "size", &size), 0);
    EXPECT_EQ(size, 2048U);

    fi_param* parameters = nullptr;
    int count = 0;
    ASSERT_EQ(fi_getparams(&parameters, &count), 0);
    std::vector<std::string> listed;
    for (const fi_param& p : std::span(parameters, static_cast<size_t>(count))) {
      listed.push_back(fmt::format("{}={} {}", p.name, p.value != nullptr ? p.value : "", p.help_string));
    }
    fi_freeparams(parameters);
    EXPECT_THAT(listed, testing::Contains("FI_ACME_SIZE=2k At most 5."));
    EXPECT_THAT(listed, testing::Contains(testing::MatchesRegex("FI_WEFT_EXIT_LINGER= .*default: 30s.")));
  };
  in_fresh_process({{"FI_ACME_SIZE", "2k"}, {"FI_ACME_BAD", "big"}}, body,
                   HasSubstr("FI_ACME_BAD=big is not"));
}

}  // namespace
}  // namespace weft
