// The system's libfabric behind Weft, played by test_stock.c.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <malloc.h>
#include <rdma/fabric.h>

#include <csignal>
#include <cstring>
#include <memory>
#include <span>

#include "unit/captured_log.h"
#include "unit/fresh_process.h"
#include "unit/made_up_host.h"

namespace weft {
namespace {

using Environment = std::map<std::string, std::string>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kStandIn = PLUGINS "/stock/libfabric.so.1";
constexpr uint32_t kNewerThanStandIn = FI_VERSION(2, 6);

bool stand_in_is_loaded() { return dlopen(kStandIn, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

// The providers that answer, in order. Those of the stand-in have a star.
std::vector<std::string> answering(const char* name, uint64_t flags = 0) {
  const std::unique_ptr<fi_info, decltype(&fi_freeinfo)> hints(fi_allocinfo(), fi_freeinfo);
  hints->fabric_attr->prov_name = name != nullptr ? strdup(name) : nullptr;
  fi_info* list = nullptr;
  fi_getinfo(kNewerThanStandIn, nullptr, nullptr, flags, hints.get(), &list);
  std::vector<std::string> found;
  for (const fi_info* info = list; info != nullptr; info = info->next) {
    const fi_fabric_attr& fabric = *info->fabric_attr;
    const std::string entry = fabric.prov_name + std::string(FI_MAJOR(fabric.prov_version) == 117 ? "*" : "");
    if (found.empty() || found.back() != entry) found.push_back(entry);
  }
  fi_freeinfo(list);
  return found;
}

// On a host with no interface, where Weft has only shm to offer, and with these devices.
class StockBehindWeft : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_make_up_hosts()) GTEST_SKIP() << "this needs the right to make namespaces";
  }

  static Environment with_driver(const std::string& driver) {
    return {{"class/infiniband/rdma0/device/uevent", "DRIVER=" + driver}};
  }

  static void on_host(const Environment& devices, Environment environment, const std::function<void()>& body,
                      const std::string& on_stderr = "") {
    environment.try_emplace("FI_WEFT_STOCK_LIBRARY", kStandIn);
    const auto run = [&] {
      make_up_host(devices);
      body();
    };
    in_fresh_process(environment, run, testing::Eq(on_stderr));
  }
};

TEST_F(StockBehindWeft, ServesAnEfaAheadOfWeftAndNothingElse) {
  on_host(with_driver("efa"), {}, [] {
    EXPECT_THAT(answering("shm"), ElementsAre("shm"));
    EXPECT_FALSE(stand_in_is_loaded());
    EXPECT_THAT(answering(nullptr), ElementsAre("efa*", "efa;ofi_rxd*", "shm"));
    EXPECT_THAT(answering("efa;ofi_rxd"), ElementsAre("efa;ofi_rxd*"));
    EXPECT_THAT(answering(nullptr, FI_PROV_ATTR_ONLY), testing::IsSupersetOf({"efa*", "weft", "tcp"}));
  });
}

TEST_F(StockBehindWeft, IsNotLoadedWithoutItsDevice) {
  on_host(with_driver("mlx5_core"), {}, [] {
    EXPECT_THAT(answering(nullptr), ElementsAre("shm"));
    const CapturedLog log;
    for (const char* name : {"efa", "cxi", "opx", "usnic", "tpc"}) EXPECT_THAT(answering(name), IsEmpty());
    EXPECT_THAT(log.text(), HasSubstr("this host lacks an EFA device"));
    fid* cache = nullptr;
    EXPECT_EQ(fi_open(kNewerThanStandIn, "mr_cache", nullptr, 0, 0, &cache, nullptr), -FI_ENOSYS);
    EXPECT_FALSE(stand_in_is_loaded());
  });
}

TEST_F(StockBehindWeft, IsNotLoadedAgainstTheSettings) {
  for (const Environment& setting : {Environment{{"FI_PROVIDER", "shm"}},
                                     {{"FI_PROVIDER", "^efa"}},
                                     {{"FI_WEFT_STOCK_LIBRARY", "none"}}}) {
    on_host(with_driver("efa"), setting, [] {
      EXPECT_THAT(answering(nullptr), ElementsAre("shm"));
      EXPECT_FALSE(stand_in_is_loaded());
    });
  }
}

TEST_F(StockBehindWeft, ServesAProviderThatIsAskedForByName) {
  on_host({}, {}, [] {
    EXPECT_THAT(answering("psm3"), ElementsAre("psm3*"));
    EXPECT_THAT(answering(nullptr), ElementsAre("shm"));
  });
  on_host({}, {{"FI_PROVIDER", "shm,psm3"}},
          [] { EXPECT_THAT(answering(nullptr), ElementsAre("psm3*", "shm")); });
}

TEST_F(StockBehindWeft, APassedProviderReplacesWefts) {
  on_host({}, {{"FI_WEFT_STOCK_PROVIDERS", "tcp"}},
          [] { EXPECT_THAT(answering("tcp", FI_PROV_ATTR_ONLY), ElementsAre("tcp*")); });
  on_host(
      {}, {{"FI_WEFT_STOCK_PROVIDERS", "shm"}}, [] { EXPECT_THAT(answering("shm"), IsEmpty()); },
      std::string("weft: FI_WEFT_STOCK_PROVIDERS: ") + kStandIn + " has no shm that runs on this host\n");
}

TEST_F(StockBehindWeft, AnUnservedDeviceIsNamedOnce) {
  const auto ask_twice = [] {
    for (int i = 0; i < 2; ++i) EXPECT_THAT(answering(nullptr), ElementsAre("shm"));
  };
  const auto sentence = [](const std::string& device, const std::string& reason) {
    return "weft: this host has " + device + " device, which only the system's libfabric can use, but " +
           reason + "\n";
  };
  on_host(with_driver("hfi1"), {}, ask_twice,
          sentence("an Omni-Path", std::string(kStandIn) + " has no opx that runs on this host"));
  on_host({{"class/cxi/cxi0/dev", ""}}, {}, ask_twice,
          sentence("a Slingshot", std::string(kStandIn) + " has no cxi that runs on this host"));
  on_host(with_driver("efa"), {{"FI_WEFT_STOCK_LIBRARY", WEFT_LIBRARY}}, ask_twice,
          sentence("an EFA", "FI_WEFT_STOCK_LIBRARY=" WEFT_LIBRARY " is Weft itself"));
  on_host(with_driver("efa"), {{"FI_WEFT_STOCK_LIBRARY", PLUGINS "/old/libacme-fi.so"}}, ask_twice,
          sentence("an EFA", "cannot use " PLUGINS "/old/libacme-fi.so: it is not libfabric 1.7 or later"));
}

// The test program's run path has the stand-in's directory, after Weft's.
TEST_F(StockBehindWeft, IsFoundOnTheProgramsSearchPath) {
  on_host(with_driver("efa"), {{"FI_WEFT_STOCK_LIBRARY", ""}}, [] {
    EXPECT_THAT(answering("efa"), testing::Contains("efa*"));
    EXPECT_TRUE(stand_in_is_loaded());
  });
}

TEST_F(StockBehindWeft, LeavesTheSignalHandlersAsTheyWere) {
  on_host(with_driver("efa"), {}, [] {
    const sighandler_t own = [](int) {};
    ASSERT_NE(std::signal(SIGTERM, own), SIG_ERR);
    answering(nullptr);
    EXPECT_TRUE(stand_in_is_loaded());
    EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), own);
  });
}

TEST_F(StockBehindWeft, OpensItsFabricLogsThroughWeftAndAllocatesTheNewestLayout) {
  on_host(with_driver("efa"), {}, [] {
    std::string name = "efa;ofi_rxd";
    fi_fabric_attr attr{.prov_name = name.data(), .api_version = kNewerThanStandIn};
    fid_fabric* fabric = nullptr;
    const CapturedLog log;
    ASSERT_EQ(fi_fabric(&attr, &fabric, nullptr), 0);
    EXPECT_EQ(fabric->api_version, FI_VERSION(1, 17));
    EXPECT_THAT(log.text(), HasSubstr("opened efa;ofi_rxd"));
    auto* request = static_cast<fi_info*>(fabric->fid.context);
    EXPECT_GE(malloc_usable_size(request->domain_attr), sizeof(fi_domain_attr));
    fi_freeinfo(request);
  });
}

TEST_F(StockBehindWeft, LendsItsRegistrationCacheAndItsParameters) {
  on_host(with_driver("efa"), {}, [] {
    fid* cache = nullptr;
    EXPECT_EQ(fi_open(kNewerThanStandIn, "mr_cache", nullptr, 0, 0, &cache, nullptr), 0);
    fi_param* list = nullptr;
    int count = 0;
    ASSERT_EQ(fi_getparams(&list, &count), 0);
    std::vector<std::string> theirs;
    for (const fi_param& entry : std::span(list, static_cast<size_t>(count))) {
      if (std::string_view(entry.help_string) == "Theirs.") theirs.emplace_back(entry.name);
    }
    EXPECT_THAT(theirs, ElementsAre("FI_EFA_TX_SIZE"));
    fi_freeparams(list);
  });
}

}  // namespace
}  // namespace weft
