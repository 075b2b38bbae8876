// Memory regions: keys, addressing, vectors, rights and bound counters.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr size_t kSize = 64 * kKiB;

Wants rma_with(int mr_mode, uint32_t api = 0) {
  return {.caps = FI_MSG | FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE, .mr_mode = mr_mode, .api = api};
}

// Each side writes into the middle of the other's memory, and reads that back.
void use_region(Node& node, Buffer local, Remote remote) {
  const Buffer back = node.buffer(1000);
  await(node.write(node.filled(back.size, rank()), remote + 100, FI_DELIVERY_COMPLETE));
  await(node.read(back, remote + 100));
  back.expect(rank());
  meet();
  local.first(100).expect_blank();
  local.slice(100, back.size).expect(Node::peer_rank());
  local.from(100 + back.size).expect_blank();
}

void use_window(Node& node) {
  const Window window = node.window(kSize);
  use_region(node, window.local, window.remote);
}

// A program may open the domain with mode bits that the provider did not ask for, and rely on them.
void use_with_modes(int modes) {
  Info offer = find_offer(rma_with(kHandledMrModes));
  offer->domain_attr->mr_mode |= modes;
  Node node(std::move(offer), {});
  use_window(node);
}

SCENARIO(region, own_keys_and_offsets, .connected = true) {
  constexpr uint64_t kKey = 0x7654'3210;
  Node node(rma_with(FI_MR_LOCAL | FI_MR_ALLOCATED));
  const Buffer local = node.buffer(kSize);
  fid_mr* region = nullptr;
  CHECK_OK(fi_mr_reg(node.domain, local.data, kSize, kRemoteAccess, 0, kKey, 0, &region, nullptr));
  CHECK_EQ(fi_mr_key(node.activate(region)), kKey);
  fid_mr* rival = nullptr;
  CHECK_RETURNS(fi_mr_reg(node.domain, local.data, 8, kRemoteAccess, 0, kKey, 0, &rival, nullptr),
                -FI_ENOKEY);
  meet();
  use_region(node, local, {node.peer, 0, kKey});

  node.close(region);
  CHECK_OK(fi_mr_reg(node.domain, local.data, 8, kRemoteAccess, 0, kKey, 0, &rival, nullptr));
  node.activate(rival);
}

SCENARIO(promise, keeps_provider_keys_and_virtual_addresses) {
  use_with_modes(FI_MR_PROV_KEY | FI_MR_VIRT_ADDR);
}

SCENARIO(promise, keeps_regions_bound_to_an_endpoint) { use_with_modes(FI_MR_ENDPOINT); }

SCENARIO(region, local_descriptors) { use_with_modes(FI_MR_LOCAL); }

SCENARIO(region, legacy_basic) {
  for (const uint32_t api : {FI_VERSION(1, 4), FI_VERSION(1, 18)}) {
    Node node(rma_with(FI_MR_BASIC, api));
    CHECK_EQ(node.info->domain_attr->mr_mode, FI_MR_BASIC);
    use_window(node);
  }
}

SCENARIO(region, legacy_scalable) {
  for (const uint32_t api : {FI_VERSION(1, 4), FI_VERSION(1, 18)}) {
    Node node(rma_with(FI_MR_SCALABLE, api));
    CHECK(!node.needs(FI_MR_VIRT_ADDR | FI_MR_PROV_KEY));
    use_window(node);
  }
}

SCENARIO(region, from_attributes) {
  Node node(rma_with(kHandledMrModes));
  const Buffer local = node.buffer(kSize);
  const iovec iov = local.iov();
  fi_mr_attr attr{};
  attr.mr_iov = &iov;
  attr.iov_count = 1;
  attr.access = kRemoteAccess;
  attr.requested_key = node.unused_key();
  attr.context = new_op();
  fid_mr* region = nullptr;
  CHECK_OK(fi_mr_regattr(node.domain, &attr, 0, &region));
  CHECK_EQ(region->fid.context, attr.context);
  use_region(node, local, node.trade(node.activate(region), node.base_of(local)));
}

SCENARIO(region, vector) {
  Node node(rma_with(FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY));
  REQUIRE(node.info->domain_attr->mr_iov_limit > 1);
  const Pieces local = node.pieces(kLarge, node.info->domain_attr->mr_iov_limit);
  fid_mr* region = nullptr;
  CHECK_OK(fi_mr_regv(node.domain, local.iov.data(), local.count(), kRemoteAccess, 0, node.unused_key(), 0,
                      &region, nullptr));
  const Remote remote = node.trade(node.activate(region), 0);
  await(node.write(node.filled(kLarge, 1), remote, FI_DELIVERY_COMPLETE));
  const size_t across_a_seam = local.iov[0].iov_len - 10;
  const Buffer back = node.buffer(20);
  await(node.read(back, remote + across_a_seam));
  back.expect(1, across_a_seam);
  meet();
  local.expect(1);
}

SCENARIO(region, whole_address_space) {
  Node node(rma_with(FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY | FI_MR_ENDPOINT));
  const Buffer local = node.host_buffer(kSize);
  fid_mr* everything = node.register_memory({nullptr, UINTPTR_MAX}, kRemoteAccess);
  use_region(node, local, node.trade(everything, as_word(local.data)));
}

SCENARIO(region, raw_key) {
  Node node(rma_with(kHandledMrModes));
  const Window window = node.window(kSize);
  struct Raw {
    uint64_t base = 0;
    size_t size = 0;
    std::array<uint8_t, 256> key{};
  } raw;
  const int code = fi_mr_raw_attr(window.region, &raw.base, raw.key.data(), &raw.size, 0);
  REQUIRE(code != -FI_ENOSYS);
  CHECK_RETURNS(code, -FI_ETOOSMALL);
  CHECK(raw.size > 0 && raw.size <= raw.key.size());
  CHECK_OK(fi_mr_raw_attr(window.region, &raw.base, raw.key.data(), &raw.size, 0));

  raw = share(raw).at(Node::peer_rank());
  uint64_t key = 0;
  CHECK_OK(fi_mr_map_raw(node.domain, raw.base, raw.key.data(), raw.size, &key, 0));
  use_region(node, window.local, {node.peer, window.remote.addr, key});
  CHECK_OK(fi_mr_unmap_key(node.domain, key));
}

// `spoil` turns a good target into one that must be refused, at every size and in both directions.
void expect_refusal(uint64_t access, const std::function<Remote(Node&, const Window&, size_t)>& spoil) {
  Node node(rma_with(kHandledMrModes));
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Window window = node.window(size, access == kRemoteAccess ? access : kRemoteAccess & ~access);
    const Remote target = spoil(node, window, size);
    if (rank() == 0 && (access & FI_REMOTE_WRITE) != 0) {
      const Completion failure = await_any(node.write(node.filled(size, 1), target, FI_DELIVERY_COMPLETE));
      CHECK(failure.err != 0);
      CHECK_BITS(failure.flags, FI_RMA | FI_WRITE);
    }
    if (rank() == 0 && (access & FI_REMOTE_READ) != 0) {
      const Buffer back = node.filled(size, 2);
      CHECK(await_any(node.read(back, target)).err != 0);
      back.expect(2);
    }
    meet();
    window.local.expect_blank();
  }
  use_window(node);
}

SCENARIO(region, refuses_wrong_key, .connected = true) {
  expect_refusal(kRemoteAccess, [](Node&, const Window& window, size_t) {
    return Remote{window.remote.peer, window.remote.addr, window.remote.key ^ 0x5a5a'0000};
  });
}

SCENARIO(region, refuses_one_byte_too_far) {
  expect_refusal(kRemoteAccess, [](Node&, const Window& window, size_t) { return window.remote + 1; });
}

SCENARIO(region, refuses_a_range_that_wraps) {
  expect_refusal(kRemoteAccess,
                 [](Node&, const Window& window, size_t size) { return window.remote + -(size / 2); });
}

SCENARIO(region, refuses_write_without_the_right) {
  expect_refusal(FI_REMOTE_WRITE, [](Node&, const Window& window, size_t) { return window.remote; });
}

SCENARIO(region, refuses_read_without_the_right) {
  expect_refusal(FI_REMOTE_READ, [](Node&, const Window& window, size_t) { return window.remote; });
}

SCENARIO(region, refuses_after_close) {
  expect_refusal(kRemoteAccess, [](Node& node, const Window& window, size_t) {
    node.close(window.region);
    meet();
    return window.remote;
  });
}

SCENARIO(region, single_use) {
  Node node(rma_with(kHandledMrModes));
  for (const size_t size : kTypicalSizes) {
    for (const bool writes : {true, false}) {
      working_on_size(size);
      const Buffer local = node.filled(size, 1);
      const Remote remote =
          node.trade(node.register_memory(local, kRemoteAccess, FI_MR_SINGLE_USE), node.base_of(local));
      const Buffer back = node.buffer(size);
      await(writes ? node.write(node.filled(size, 1), remote) : node.read(back, remote));
      if (!writes) back.expect(1);
      CHECK(await_any(node.write(node.filled(size, 2), remote)).err != 0);
      CHECK(await_any(node.read(back, remote)).err != 0);
      meet();
      local.expect(1);
    }
  }
}

// The manual reserves it, and libfabric ignores it.
SCENARIO(region, offset_moves_nothing) {
  Node node(rma_with(FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY));
  const Buffer local = node.buffer(kSize);
  fid_mr* region = nullptr;
  CHECK_OK(
      fi_mr_reg(node.domain, local.data, kSize, kRemoteAccess, 50, node.unused_key(), 0, &region, nullptr));
  use_region(node, local, node.trade(node.activate(region), 0));
}

SCENARIO(region, refuses_to_pass_for_persistent, .sides = {1}) {
  Node node(rma_with(kHandledMrModes));
  fid_mr* region = nullptr;
  CHECK_RETURNS(fi_mr_reg(node.domain, node.buffer(8).data, 8, kRemoteAccess, 0, node.unused_key(),
                          FI_RMA_PMEM, &region, nullptr),
                -FI_EBADFLAGS);
}

SCENARIO(region, refuses_a_second_counter, .sides = {1}) {
  Node node({.caps = FI_RMA | FI_RMA_EVENT});
  fid_cntr* first = node.open_counter();
  fid_cntr* second = node.open_counter();
  const Window window = node.window(8);
  REQUIRE_OK(fi_mr_bind(window.region, &first->fid, FI_REMOTE_WRITE));
  CHECK_REFUSED(fi_mr_bind(window.region, &second->fid, FI_REMOTE_WRITE));
  await(node.write(node.buffer(8), window.remote));
  await_count(first, 1);
}

SCENARIO(region, counts_writes) {
  Node node({.caps = FI_RMA | FI_RMA_EVENT, .mr_mode = kHandledMrModes | FI_MR_RMA_EVENT});
  const Window uncounted = node.window(8);
  fid_cntr* writes = node.open_counter();
  const Buffer local = node.buffer(kLarge);
  fid_mr* region = nullptr;
  CHECK_OK(fi_mr_reg(node.domain, local.data, kLarge, kRemoteAccess, 0, node.unused_key(), FI_RMA_EVENT,
                     &region, nullptr));
  const Remote remote = node.trade(node.activate(region, writes), node.base_of(local));
  CHECK_RETURNS(fi_close(&writes->fid), -FI_EBUSY);

  await(node.write(node.filled(8, 1), uncounted.remote, FI_DELIVERY_COMPLETE));
  await(node.read(node.buffer(8), remote));
  await(node.write(node.filled(kLarge, 1), remote));
  await_count(writes, 1);
  local.expect(1);
  settle();
  CHECK_EQ(fi_cntr_read(writes), 1);
}

}  // namespace
}  // namespace weft::check
