// What the NCCL plug-in and NIXL ask of a provider for host memory, in the way that they ask it.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr uint64_t kAnyHost = FI_LOCAL_COMM | FI_REMOTE_COMM;

SCENARIO(client, nccl_send_receive) {
  for (const uint32_t api : {FI_VERSION(1, 20), FI_VERSION(1, 18), FI_VERSION(1, 6)}) {
    Node node({.caps = FI_TAGGED | FI_MSG | kAnyHost,
               .order = FI_ORDER_SAS,
               .threading = FI_THREAD_SAFE,
               .api = api},
              {.cq = cq_attr(FI_CQ_FORMAT_UNSPEC, FI_WAIT_NONE, 12288)});
    Buffer memory = rank() == 0 ? node.filled(kLarge, 1) : node.buffer(kLarge);
    memory.desc = fi_mr_desc(node.register_memory(memory, FI_SEND | FI_RECV));
    await(rank() == 0 ? node.send(memory, {.tag = 1}) : node.recv(memory, {.tag = 1}));
    memory.expect(1);
  }
}

SCENARIO(client, nccl_options, .sides = {1}) {
  Domain domain({.caps = FI_MSG | FI_RMA, .threading = FI_THREAD_COMPLETION});
  fid* ep = &domain.open_endpoint(nullptr, nullptr)->fid;
  size_t value = 0;
  size_t size = sizeof value;
  const int got = fi_getopt(ep, FI_OPT_ENDPOINT, FI_OPT_INJECT_RMA_SIZE, &value, &size);
  CHECK(got == 0 || got == -FI_ENOPROTOOPT);
  for (const int option : {FI_OPT_SHARED_MEMORY_PERMITTED, FI_OPT_CUDA_API_PERMITTED}) {
    const bool permitted = false;
    const int set = fi_setopt(ep, FI_OPT_ENDPOINT, option, &permitted, sizeof permitted);
    CHECK(set == 0 || set == -FI_ENOPROTOOPT || set == -FI_EOPNOTSUPP);
  }
}

Wants nixl_hints(int mr_mode) {
  return {.caps = FI_MSG | FI_RMA | kAnyHost,
          .threading = FI_THREAD_COMPLETION,
          .mr_mode = mr_mode,
          .api = FI_VERSION(1, 18)};
}

SCENARIO(client, nixl_discovery_with_undefined_mode_bits) {
  Node node(nixl_hints(~3));
  CHECK(name_of(&node.ep->fid).size() <= 56);
  node.round_trip();
}

SCENARIO(client, nixl_transfer) {
  constexpr size_t kReceives = 1024;
  constexpr size_t kRun = 16;
  constexpr size_t kPart = 8 * kKiB;
  Node node(nixl_hints(FI_MR_LOCAL | FI_MR_ALLOCATED));
  const auto register_as = [&](Buffer memory, uint64_t access, uint64_t key) {
    fid_mr* region = nullptr;
    CHECK_OK(fi_mr_reg(node.domain, memory.data, memory.size, access, 0, key, 0, &region, nullptr));
    return node.activate(region);
  };
  // Local pools all have key 0, and a remote buffer's key is its address.
  Buffer pool = node.buffer(kReceives * kPart);
  pool.desc = fi_mr_desc(register_as(pool, FI_SEND | FI_RECV, 0));
  register_as(node.buffer(kPart), FI_SEND | FI_RECV, 0);
  const Buffer local = node.buffer(kRun * kPart);
  const Remote remote = node.trade(register_as(local, kRemoteAccess, as_word(local.data)), 0);
  for (size_t i = 0; i < kReceives; ++i)
    CHECK_OK(node.try_recv(whole(pool.slice(i * kPart, kPart)), {.op = new_op()}));

  std::vector<Op*> writes;
  for (size_t i = 0; i < kRun; ++i) {
    writes.push_back(node.write(node.filled(kPart, i), remote + i * kPart,
                                FI_REMOTE_CQ_DATA | (i + 1 < kRun ? FI_MORE : 0), i));
  }
  await_all(writes);
  for (size_t i = 0; i < kRun; ++i) {
    const uint64_t part = await(unsolicited()).data;
    local.slice(part * kPart, kPart).expect(part);
  }
}

}  // namespace
}  // namespace weft::check
