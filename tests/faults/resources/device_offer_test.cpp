// How a program gets device memory: the offer, registration, the options, and its own copy functions.
#include <gmock/gmock.h>
#include <rdma/fi_rma.h>

#include <cstring>

#include "fixture/node.h"

namespace weft::faults {
namespace {

using testing::HasSubstr;

constexpr size_t kRegistered = kMiB;

tools::Info find_entry(uint64_t caps, int mr_mode, const char* provider = "shm") {
  const tools::Info hints(fi_allocinfo());
  hints->caps = caps;
  hints->domain_attr->mr_mode = mr_mode;
  hints->fabric_attr->prov_name = strdup(provider);
  fi_info* info = nullptr;
  fi_getinfo(FI_VERSION(2, 0), nullptr, nullptr, 0, hints.get(), &info);
  return tools::Info(info);
}

// An endpoint that talks to itself, and passes descriptors.
class Loop : public tools::Domain {
 public:
  explicit Loop(uint64_t caps) : Domain(find_entry(FI_MSG | caps, FI_MR_HMEM), must_succeed) {
    enable(open_endpoint(queue_, addresses_));
    self_ = insert(addresses_, tools::name_of(&ep->fid, must_succeed));
  }

  int try_register(const void* memory, fi_hmem_iface iface, void*& desc, uint64_t flags = 0) {
    const iovec piece{const_cast<void*>(memory), kRegistered};
    const fi_mr_dmabuf dmabuf{.fd = -1, .len = kRegistered, .base_addr = piece.iov_base};
    fi_mr_attr attr{.mr_iov = &piece, .iov_count = 1, .access = FI_SEND, .iface = iface};
    if ((flags & FI_MR_DMABUF) != 0) attr.dmabuf = &dmabuf;
    fid_mr* region = nullptr;
    const int result = fi_mr_regattr(domain, &attr, flags, &region);
    if (result == 0) desc = fi_mr_desc(own(region));
    return result;
  }
  void* describe(const void* memory, fi_hmem_iface iface, uint64_t flags = 0) {
    void* desc = nullptr;
    EXPECT_EQ(try_register(memory, iface, desc, flags), 0);
    return desc;
  }

  // Returns the cause of a failure.
  std::string move(void* to, void* to_desc, const void* from, void* from_desc, size_t size) {
    EXPECT_EQ(fi_recv(ep, to, size, to_desc, self_, nullptr), 0);
    EXPECT_EQ(fi_send(ep, from, size, from_desc, self_, nullptr), 0);
    std::string cause;
    int ended = 0;
    repeat_until([&] {
      tools::read_completions(
          queue_, {.timeout = 1ms}, must_succeed, [&](const auto&, fi_addr_t) { ++ended; },
          [&](const tools::ErrorEntry& entry) { ++ended, cause = entry.cause; });
      return ended == 2;
    });
    return cause;
  }

  template <class Value>
  int set_option(int name, Value value) {
    return fi_setopt(&ep->fid, FI_OPT_ENDPOINT, name, &value, sizeof value);
  }

 private:
  static void must_succeed(const char* name, const tools::Call& call) {
    if (call() != 0) give_up(name);
  }

  fid_cq* queue_ = open_cq({.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC});
  fid_av* addresses_ = open_av();
  fi_addr_t self_ = 0;
};

TEST(DeviceOffer, NeedsADriverAndSaysSo) {
  Process actor([] {
    set("FI_WEFT_CUDA_DRIVER", "/nowhere/libcuda.so.1");
    EXPECT_FALSE(find_entry(FI_MSG | FI_HMEM, FI_MR_HMEM));
  });
  actor.join();
  EXPECT_THAT(actor.log(), HasSubstr("FI_HMEM needs a GPU, and no CUDA driver could be loaded: /nowhere/"));
}

TEST(DeviceOffer, IsMadeOnEveryReliableEndpointToThoseWhoAskOrList) {
  const Process actor([] {
    use_stand_in_driver();
    fi_info* listed = nullptr;
    ASSERT_EQ(fi_getinfo(FI_VERSION(2, 0), nullptr, nullptr, 0, nullptr, &listed), 0);
    const tools::Info owner(listed);
    for (; listed != nullptr; listed = listed->next) {
      const bool reliable = listed->ep_attr->protocol != FI_PROTO_UDP;
      EXPECT_EQ((listed->caps & listed->tx_attr->caps & listed->rx_attr->caps & FI_HMEM) != 0, reliable);
      EXPECT_EQ((listed->domain_attr->mr_mode & FI_MR_HMEM) != 0, reliable);
    }
    EXPECT_EQ(find_entry(FI_MSG | FI_HMEM, FI_MR_HMEM)->domain_attr->mr_mode, FI_MR_HMEM);
    EXPECT_EQ(find_entry(FI_MSG | FI_HMEM, 0)->domain_attr->mr_mode, 0);
    EXPECT_EQ(find_entry(0, FI_MR_HMEM)->caps & FI_HMEM, 0U);
    EXPECT_EQ(find_entry(FI_MSG, FI_MR_HMEM)->domain_attr->mr_mode, 0);
    EXPECT_EQ(stand_in::counts().calls, 0U);
  });
}

TEST(DeviceOffer, PromisesNoGpuDirect) {
  const Process actor([] {
    use_stand_in_driver();
    Loop loop(FI_HMEM);
    EXPECT_EQ(loop.set_option(FI_OPT_CUDA_API_PERMITTED, false), -FI_EOPNOTSUPP);
    EXPECT_EQ(loop.set_option(FI_OPT_CUDA_API_PERMITTED, true), 0);
    EXPECT_EQ(loop.set_option<int>(FI_OPT_FI_HMEM_P2P, FI_HMEM_P2P_REQUIRED), -FI_EOPNOTSUPP);
    EXPECT_EQ(loop.set_option<int>(FI_OPT_FI_HMEM_P2P, FI_HMEM_P2P_PREFERRED), 0);
    EXPECT_EQ(Loop(0).set_option(FI_OPT_CUDA_API_PERMITTED, false), 0);
  });
}

TEST(DeviceOffer, AnEndpointHasItOnlyIfItsDomainDoes) {
  const Process actor([] {
    use_stand_in_driver();
    const tools::Info entry = find_entry(FI_MSG | FI_HMEM, FI_MR_HMEM);
    const Loop loop(0);
    fid_ep* endpoint = nullptr;
    EXPECT_EQ(fi_endpoint(loop.domain, entry.get(), &endpoint, nullptr), -FI_EINVAL);
  });
}

TEST(DeviceOffer, AnUnsetInterfaceMeansHostMemory) {
  const Process actor([] {
    use_stand_in_driver();
    Loop loop(FI_HMEM);
    std::string host(8, 0);
    const iovec piece{host.data(), host.size()};
    fi_mr_attr attr{.mr_iov = &piece, .iov_count = 1, .access = FI_RECV};
    std::memset(&attr.iface, 0xa5, sizeof attr.iface);
    fid_mr* region = nullptr;
    ASSERT_EQ(fi_mr_regattr(loop.domain, &attr, 0, &region), 0);
    EXPECT_EQ(loop.move(host.data(), fi_mr_desc(loop.own(region)), "12345678", nullptr, 8), "");
    EXPECT_EQ(host, "12345678");
  });
}

TEST(DeviceOffer, CostsHostTrafficNoDriverCall) {
  const Process actor([] {
    use_stand_in_driver();
    std::vector<char> host(kRegistered);
    const DeviceBuffer device(kRegistered);
    Loop loop(FI_HMEM);
    loop.describe(device.get(), FI_HMEM_CUDA);
    const size_t before = stand_in::counts().calls;
    EXPECT_GT(before, 0U);
    for (void* desc : {loop.describe(host.data(), FI_HMEM_SYSTEM), static_cast<void*>(nullptr)}) {
      for (const size_t size : kSizes)
        EXPECT_EQ(loop.move(host.data(), desc, pattern(1, size).data(), nullptr, size), "");
    }
    EXPECT_EQ(stand_in::counts().calls, before);
  });
}

TEST(DeviceOffer, RegisteredMemoryMovesBetweenTheHostAndTwoDevices) {
  const Process actor([] {
    use_stand_in_driver();
    const DeviceBuffer first(kRegistered, 0);
    const DeviceBuffer second(kRegistered, 1);
    Loop loop(FI_HMEM);
    void* const first_desc = loop.describe(first.get(), FI_HMEM_CUDA);
    void* const second_desc = loop.describe(second.get(), FI_HMEM_CUDA, FI_MR_DMABUF);
    for (const size_t size : kSizes) {
      std::string back(size, 0);
      EXPECT_EQ(loop.move(first.get(), first_desc, pattern(size, size).data(), nullptr, size), "");
      EXPECT_EQ(loop.move(second.get(), second_desc, first.get(), first_desc, size), "");
      EXPECT_EQ(loop.move(back.data(), nullptr, second.get(), second_desc, size), "");
      EXPECT_EQ(std::memcmp(back.data(), pattern(size, size).data(), size), 0) << size;
    }
    void* desc = nullptr;
    EXPECT_EQ(loop.try_register(first.get(), FI_HMEM_ROCR, desc), -FI_ENOSYS);
  });
}

TEST(DeviceOffer, AProgramsOwnCopiesServeAnyDeviceWithoutADriver) {
  const Process actor([] {
    set("FI_WEFT_CUDA_DRIVER", "none");
    static bool broken = false;
    fi_hmem_override_ops copies{sizeof copies,
                                [](void* to, size_t size, fi_hmem_iface iface, uint64_t, const iovec* from,
                                   size_t, uint64_t) -> ssize_t {
                                  EXPECT_EQ(iface, FI_HMEM_ROCR);
                                  return stand_in::copy(to, from->iov_base, size), static_cast<ssize_t>(size);
                                },
                                [](fi_hmem_iface, uint64_t, const iovec* to, size_t, uint64_t,
                                   const void* from, size_t size) -> ssize_t {
                                  return stand_in::copy(to->iov_base, from, size),
                                         broken ? -FI_EBUSY : static_cast<ssize_t>(size);
                                }};
    const DeviceBuffer first(pattern(1, kRegistered));
    const DeviceBuffer second(kRegistered);
    Loop loop(0);
    EXPECT_EQ(fi_set_ops(&loop.domain->fid, "other_ops", 0, &copies, nullptr), -FI_ENOSYS);
    ASSERT_EQ(fi_set_ops(&loop.domain->fid, FI_SET_OPS_HMEM_OVERRIDE, 0, &copies, nullptr), 0);
    void* const from_desc = loop.describe(first.get(), FI_HMEM_ROCR);
    void* const to_desc = loop.describe(second.get(), FI_HMEM_ROCR);
    for (const size_t size : kSizes) {
      EXPECT_EQ(loop.move(second.get(), to_desc, first.get(), from_desc, size), "");
      std::string back(size, 0);
      stand_in::copy(back.data(), second.get(), size);
      EXPECT_EQ(std::memcmp(back.data(), pattern(1, size).data(), size), 0) << size;
    }
    broken = true;
    EXPECT_THAT(loop.move(second.get(), to_desc, first.get(), from_desc, 8),
                HasSubstr("copy_to_hmem_iov returned -16"));
  });
}

}  // namespace
}  // namespace weft::faults
