// What a program built against libfabric 2.7 sees. The offsets are those that a compiler gives its headers.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstring>
#include <memory>
#include <vector>

namespace weft {
namespace {

constexpr uint32_t kApi27 = FI_VERSION(2, 7);
constexpr uint64_t kXpu = uint64_t{1} << 44;
constexpr size_t kXpuContextOffset = 96;
constexpr size_t kXpuContextCountOffset = 224;
constexpr int kGetXpuDescriptor = 4096;

template <typename Function>
Function* symbol_of_27(const char* name) {
  return reinterpret_cast<Function*>(dlvsym(RTLD_DEFAULT, name, "FABRIC_1.10"));
}

uint64_t& word_at(void* base, size_t offset) {
  return *reinterpret_cast<uint64_t*>(static_cast<char*>(base) + offset);
}

// Calls the last slot of a table, which 2.7 has at `offset`.
template <typename Object>
int call_new_slot(Object* object, size_t offset) {
  int (*slot)(fid*) = nullptr;
  EXPECT_EQ(object->ops->size, offset + sizeof slot);
  std::memcpy(static_cast<void*>(&slot), reinterpret_cast<const char*>(object->ops) + offset, sizeof slot);
  return slot(&object->fid);
}

class NewerAbi : public testing::Test {
 protected:
  using Info = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;

  ~NewerAbi() override {
    for (; !opened_.empty(); opened_.pop_back()) EXPECT_EQ(fi_close(opened_.back()), 0);
  }

  static Info own(fi_info* info) { return {info, symbol_of_27<decltype(fi_freeinfo)>("fi_freeinfo")}; }
  static Info copy_of(const fi_info* info) {
    return own(symbol_of_27<decltype(fi_dupinfo)>("fi_dupinfo")(info));
  }

  static Info find(fi_ep_type type, uint64_t caps = 0) {
    const Info hints = copy_of(nullptr);
    hints->caps = caps;
    hints->ep_attr->type = type;
    hints->fabric_attr->prov_name = strdup("tcp");
    fi_info* info = nullptr;
    symbol_of_27<decltype(fi_getinfo)>("fi_getinfo")(kApi27, "127.0.0.1", nullptr, FI_SOURCE, hints.get(),
                                                     &info);
    return own(info);
  }

  template <typename Object, typename Open, typename... Arguments>
  Object* open(Open call, Arguments... arguments) {
    Object* object = nullptr;
    if (call(arguments..., &object, nullptr) != 0) throw std::runtime_error("an object did not open");
    opened_.push_back(&object->fid);
    return object;
  }

 private:
  std::vector<fid*> opened_;
};

TEST_F(NewerAbi, EntriesHaveTheNewFieldsAndCopiesKeepThem) {
  const Info info = find(FI_EP_RDM);
  ASSERT_NE(info, nullptr);
  EXPECT_EQ(info->fabric_attr->api_version, kApi27);
  EXPECT_EQ(std::exchange(word_at(info->ep_attr, kXpuContextOffset), 5), 0U);
  EXPECT_EQ(std::exchange(word_at(info->domain_attr, kXpuContextCountOffset), 6), 0U);
  const Info copy = copy_of(info.get());
  EXPECT_EQ(word_at(copy->ep_attr, kXpuContextOffset), 5U);
  EXPECT_EQ(word_at(copy->domain_attr, kXpuContextCountOffset), 6U);
}

TEST_F(NewerAbi, XpuIsNotOffered) { EXPECT_EQ(find(FI_EP_RDM, FI_MSG | kXpu), nullptr); }

TEST_F(NewerAbi, EveryNewCallIsRefused) {
  const Info info = find(FI_EP_MSG);
  ASSERT_NE(info, nullptr);
  auto* fabric = open<fid_fabric>(fi_fabric, info->fabric_attr);
  auto* domain = open<fid_domain>(fi_domain, fabric, info.get());
  fi_av_attr av{};
  fi_cq_attr cq{};
  fi_cntr_attr counter{};
  EXPECT_EQ(call_new_slot(domain, 96), -FI_ENOSYS);
  EXPECT_EQ(call_new_slot(open<fid_av>(fi_av_open, domain, &av), 88), -FI_ENOSYS);
  EXPECT_EQ(call_new_slot(open<fid_cq>(fi_cq_open, domain, &cq), 64), -FI_ENOSYS);
  EXPECT_EQ(call_new_slot(open<fid_cntr>(fi_cntr_open, domain, &counter), 64), -FI_ENOSYS);
  EXPECT_EQ(call_new_slot(open<fid_ep>(fi_endpoint, domain, info.get()), 64), -FI_ENOSYS);
  EXPECT_EQ(call_new_slot(open<fid_pep>(fi_passive_ep, fabric, info.get()), 64), -FI_ENOSYS);
  EXPECT_EQ(call_new_slot(open<fid_ep>(fi_srx_context, domain, info->rx_attr), 64), -FI_ENOSYS);
  EXPECT_EQ(call_new_slot(open<fid_stx>(fi_stx_context, domain, info->tx_attr), 64), -FI_ENOSYS);

  static char buffer[8];
  auto* region = open<fid_mr>(fi_mr_reg, domain, buffer, sizeof buffer, FI_SEND, 0U, 0U, 0U);
  EXPECT_EQ(fi_control(&region->fid, kGetXpuDescriptor, buffer), -FI_ENOSYS);

  fid_cq* no_queue = nullptr;
  fid_cntr* no_counter = nullptr;
  cq.flags = counter.flags = kXpu;
  EXPECT_EQ(fi_cq_open(domain, &cq, &no_queue, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_cntr_open(domain, &counter, &no_counter, nullptr), -FI_EINVAL);
}

}  // namespace
}  // namespace weft
