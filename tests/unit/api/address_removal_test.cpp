// fi_av_remove beside another thread's fi_av_insert.
#include <gtest/gtest.h>

#include <future>

#include "api/info.h"
#include "api/objects/endpoint/endpoint_handle.h"
#include "client/domain.h"

namespace weft::address_removal_test {
namespace {

void must_succeed(const char* name, const tools::Call& call) { ASSERT_GE(call(), 0) << name; }

tools::Info thread_safe_shm() {
  const InfoPtr hints = allocate_info();
  set_name(hints->fabric_attr->prov_name, "shm");
  hints->domain_attr->threading = FI_THREAD_SAFE;
  fi_info* info = nullptr;
  EXPECT_EQ(fi_getinfo(FI_VERSION(2, 0), nullptr, nullptr, 0, hints.get(), &info), 0);
  return tools::Info(info);
}

// Whoever got the index earlier could send to its old peer.
TEST(AddressRemoval, GivesNoIndexOutUntilEveryEndpointHasForgottenIt) {
  tools::Domain domain(thread_safe_shm(), must_succeed);
  fid_av* addresses = domain.open_av();
  fid_ep* endpoint = domain.open_endpoint(domain.open_cq({}), addresses);
  domain.enable(endpoint);
  const std::string name = tools::name_of(&endpoint->fid, must_succeed);
  const fi_addr_t index = domain.insert(addresses, name);

  std::future<int> removal;
  std::future<fi_addr_t> insertion;
  {
    const WorkerLock in_a_call(EndpointHandle::from(endpoint));
    removal = std::async(std::launch::async,
                         [&, removed = index]() mutable { return fi_av_remove(addresses, &removed, 1, 0); });
    for (size_t size = 0; fi_av_lookup(addresses, index, nullptr, &size) == 0;) std::this_thread::yield();
    insertion = std::async(std::launch::async, [&] { return domain.insert(addresses, name); });
    EXPECT_EQ(insertion.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  }
  EXPECT_EQ(removal.get(), 0);
  EXPECT_EQ(insertion.get(), index);
}

}  // namespace
}  // namespace weft::address_removal_test
