#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rdma/fabric.h>

#include <cstring>
#include <memory>

#include "unit/captured_log.h"
#include "unit/fresh_process.h"

namespace weft {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint32_t kVersion = FI_VERSION(1, 18);

// "name version" of each provider that answers, in order.
std::vector<std::string> providers(const char* name, uint64_t caps = 0, uint32_t version = kVersion) {
  const std::unique_ptr<fi_info, decltype(&fi_freeinfo)> hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = caps;
  hints->fabric_attr->prov_name = name != nullptr ? strdup(name) : nullptr;
  fi_info* list = nullptr;
  fi_getinfo(version, nullptr, nullptr, 0, hints.get(), &list);
  std::vector<std::string> found;
  for (const fi_info* info = list; info != nullptr; info = info->next) {
    const auto entry =
        fmt::format("{} {}", info->fabric_attr->prov_name, FI_MAJOR(info->fabric_attr->prov_version));
    if (found.empty() || found.back() != entry) found.push_back(entry);
  }
  fi_freeinfo(list);
  return found;
}

// The name of the plug-in that opened it.
std::string open_fabric(std::string provider) {
  fi_fabric_attr attr{.prov_name = provider.data(), .api_version = kVersion};
  fid_fabric* fabric = nullptr;
  if (const int result = fi_fabric(&attr, &fabric, nullptr); result != 0) return fi_strerror(result);
  EXPECT_EQ(fabric->api_version, kVersion);
  return static_cast<const char*>(fabric->fid.context);
}

TEST(Plugins, ComeFirstOpenTheirFabricAndAreCleanedUp) {
  in_fresh_process(
      {{"FI_PROVIDER_PATH", PLUGINS "/old"}, {"FI_ACME_NOISY", "yes"}},
      [] {
        EXPECT_EQ(providers(nullptr).at(0), "acme 1");
        EXPECT_THAT(providers(nullptr), Contains("weft 206"));
        EXPECT_EQ(open_fabric("acme"), "acme");
      },
      testing::Eq("acme cleaned up\n"));
}

TEST(Plugins, TheHighestVersionWinsAName) {
  in_fresh_process({{"FI_PROVIDER_PATH", PLUGINS "/old:" PLUGINS "/new"}}, [] {
    EXPECT_THAT(providers("acme;^ofi_rxm"), ElementsAre("acme 2"));
    EXPECT_THAT(providers("tcp"), ElementsAre("tcp 206", "tcp;ofi_rxm 206"));
  });
}

TEST(Plugins, AfterAnAtSignTheFirstWins) {
  in_fresh_process({{"FI_PROVIDER_PATH", "@" PLUGINS "/old:" PLUGINS "/new"}}, [] {
    EXPECT_THAT(providers("acme;^ofi_rxm"), ElementsAre("acme 1"));
    EXPECT_THAT(providers("tcp"), ElementsAre("tcp 1", "tcp;ofi_rxm 1"));
    EXPECT_EQ(open_fabric("tcp;ofi_rxm"), "ofi_rxm");
  });
}

TEST(Plugins, APreferredFileWins) {
  in_fresh_process({{"FI_PROVIDER_PATH", PLUGINS "/new:+" PLUGINS "/old/libacme-fi.so"}},
                   [] { EXPECT_THAT(providers("acme;^ofi_rxm"), ElementsAre("acme 1")); });
}

TEST(Plugins, AUtilityLayersOnlyOverPlugins) {
  in_fresh_process({{"FI_PROVIDER_PATH", PLUGINS "/new"}}, [] {
    EXPECT_THAT(providers("weft"), ElementsAre("weft 206"));
    EXPECT_THAT(providers("acme"), ElementsAre("acme 2", "acme;ofi_rxm 1"));
    EXPECT_EQ(open_fabric("acme;ofi_rxm"), "ofi_rxm");
  });
}

TEST(Plugins, ALayeredNameInTheEnvironmentHidesTheBareCore) {
  in_fresh_process({{"FI_PROVIDER_PATH", PLUGINS "/new"}, {"FI_PROVIDER", "acme;ofi_rxm"}},
                   [] { EXPECT_THAT(providers(nullptr), ElementsAre("acme;ofi_rxm 1")); });
}

TEST(Plugins, RefusalsAreExplained) {
  in_fresh_process({{"FI_PROVIDER_PATH", PLUGINS "/old"}}, [] {
    const CapturedLog log;
    EXPECT_THAT(providers("acme", FI_MSG), IsEmpty());
    EXPECT_THAT(providers("acme", 0, FI_VERSION(2, 0)), IsEmpty());
    EXPECT_THAT(log.text(), HasSubstr("acme: it has no capabilities\n"));
    EXPECT_THAT(log.text(), HasSubstr("acme: API version: asked for 2.0, offers at most 1.18\n"));
  });
}

TEST(Plugins, ABadPathIsNamedAndCostsNothingElse) {
  in_fresh_process(
      {{"FI_PROVIDER_PATH",
        PLUGINS "/absent:+/dev/null:+libm.so.6:" PLUGINS "/new/libacme-fi.so:" PLUGINS "/old"}},
      [] { EXPECT_THAT(providers("acme"), ElementsAre("acme 1")); },
      testing::AllOf(HasSubstr("/absent"), HasSubstr("cannot load the plug-in /dev/null"),
                     HasSubstr("libm.so.6 is not a plug-in"),
                     HasSubstr("a single file needs a + before it")));
}

}  // namespace
}  // namespace weft
