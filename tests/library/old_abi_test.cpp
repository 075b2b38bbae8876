#include <dlfcn.h>
#include <gtest/gtest.h>
#include <rdma/fabric.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <memory>

namespace weft {
namespace {

constexpr size_t kNewestDomainAttr = 232;

struct Layout {
  const char* version;
  size_t info, tx_attr, ep_attr, domain_attr;
};

// A zeroed struct of an old size, with nothing readable after it.
template <typename T>
class ShortStruct {
 public:
  explicit ShortStruct(size_t size) : size_(size) {
    EXPECT_EQ(mprotect(pages_ + page_, page_, PROT_NONE), 0);
  }
  ShortStruct(const ShortStruct&) = delete;
  ShortStruct& operator=(const ShortStruct&) = delete;
  ~ShortStruct() { munmap(pages_, 2 * page_); }

  T* get() const { return reinterpret_cast<T*>(pages_ + page_ - size_); }

 private:
  size_t size_;
  size_t page_ = static_cast<size_t>(getpagesize());
  char* pages_ = static_cast<char*>(
      mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

class OldAbi : public testing::TestWithParam<Layout> {
 protected:
  OldAbi() {
    hints_.get()->tx_attr = tx_.get();
    hints_.get()->ep_attr = ep_.get();
    hints_.get()->domain_attr = domain_.get();
  }

  template <typename Function>
  static Function* symbol(const char* name) {
    return reinterpret_cast<Function*>(dlvsym(RTLD_DEFAULT, name, GetParam().version));
  }

  ShortStruct<fi_info> hints_{GetParam().info};
  ShortStruct<fi_tx_attr> tx_{GetParam().tx_attr};
  ShortStruct<fi_ep_attr> ep_{GetParam().ep_attr};
  ShortStruct<fi_domain_attr> domain_{GetParam().domain_attr};
};

TEST_P(OldAbi, GetinfoReadsOnlyTheOldFields) {
  domain_.get()->threading = FI_THREAD_DOMAIN;
  fi_info* info = nullptr;
  ASSERT_EQ(
      symbol<decltype(fi_getinfo)>("fi_getinfo")(FI_VERSION(1, 0), nullptr, nullptr, 0, hints_.get(), &info),
      0);
  EXPECT_EQ(info->domain_attr->threading, FI_THREAD_DOMAIN);
  symbol<decltype(fi_freeinfo)>("fi_freeinfo")(info);
}

TEST_P(OldAbi, DupinfoKeepsEveryOldFieldAndZeroesTheRest) {
  auto* const bytes = reinterpret_cast<char*>(domain_.get());
  const size_t size = GetParam().domain_attr;
  bytes[size - 8] = 1;
  fi_info* copy = symbol<decltype(fi_dupinfo)>("fi_dupinfo")(hints_.get());
  ASSERT_NE(copy, nullptr);
  EXPECT_EQ(std::string(reinterpret_cast<char*>(copy->domain_attr), kNewestDomainAttr),
            std::string(bytes, size) + std::string(kNewestDomainAttr - size, '\0'));
  EXPECT_EQ(copy->nic, nullptr);
  symbol<decltype(fi_freeinfo)>("fi_freeinfo")(copy);
}

INSTANTIATE_TEST_SUITE_P(
    Releases, OldAbi,
    testing::Values(Layout{"FABRIC_1.0", 112, 72, 80, 120}, Layout{"FABRIC_1.1", 112, 72, 96, 184},
                    Layout{"FABRIC_1.2", 120, 72, 96, 184}, Layout{"FABRIC_1.3", 120, 80, 96, 192},
                    Layout{"FABRIC_1.7", 120, 80, 96, 200}, Layout{"FABRIC_1.8", 120, 80, 96, 208},
                    Layout{"FABRIC_1.9", 120, 80, 96, 224}, Layout{"FABRIC_1.10", 120, 80, 104, 232}));

}  // namespace
}  // namespace weft
