// What Sandia OpenSHMEM asks of a provider, in the way that it asks it.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

Info openshmem_offer() {
  const Info hints = make_hints({.caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT,
                                 .tx_flags = FI_DELIVERY_COMPLETE,
                                 .progress = FI_PROGRESS_AUTO,
                                 .mr_mode = FI_MR_RMA_EVENT});
  hints->tx_attr->inject_size = 16;
  fi_info without_rx_attr = *hints;
  without_rx_attr.rx_attr = nullptr;
  Info offer;
  REQUIRE(query(FI_VERSION(1, 5), &without_rx_attr, offer) == 0);
  // It then edits what it was given.
  offer->caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT | FI_READ | FI_WRITE | kRemoteAccess;
  offer->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
  offer->mode = offer->tx_attr->mode = offer->rx_attr->mode = 0;
  return offer;
}

// Counters are the only completions, and they are bound to an endpoint that is already enabled.
SCENARIO(client, openshmem_counts_everything) {
  Domain domain(openshmem_offer());
  fid_av* av = domain.open_av();
  fid_cq* errors = domain.open_raw_cq({});
  fid_ep* ep = domain.open_endpoint(nullptr, av);
  CHECK_OK(fi_ep_bind(ep, &errors->fid, kBothWays | FI_SELECTIVE_COMPLETION));
  CHECK_OK(fi_enable(ep));
  fid_cntr* puts = domain.open_counter();
  fid_cntr* gets = domain.open_counter();
  fid_cntr* arrivals = domain.open_counter();
  CHECK_OK(fi_ep_bind(ep, &puts->fid, FI_WRITE));
  CHECK_OK(fi_ep_bind(ep, &gets->fid, FI_READ));
  fid_mr* everything = nullptr;
  CHECK_OK(
      fi_mr_reg(domain.domain, nullptr, UINT64_MAX, kRemoteAccess, 0, 0, FI_RMA_EVENT, &everything, nullptr));
  domain.activate(everything, arrivals);

  const Buffer heap = domain.buffer(16 + kLarge);
  heap.at<uint64_t>(1) = 40;
  const fi_addr_t peer = domain.introduce(ep, av).at(Node::peer_rank());
  const uint64_t base = share(as_word(heap.data)).at(Node::peer_rank());
  const uint64_t two = 2;
  const Buffer out = domain.filled(kLarge, 1);
  POST(fi_inject_write(ep, out.data, 8, peer, base, 0));
  POST(fi_inject_atomic(ep, &two, 1, peer, base + 8, 0, FI_UINT64, FI_SUM));
  POST(fi_write(ep, out.data, out.size, nullptr, peer, base + 16, 0, nullptr));
  CHECK_OK(fi_cntr_wait(puts, 3, -1));
  CHECK_OK(fi_cntr_wait(arrivals, 3, -1));
  heap.first(8).expect(1);
  heap.from(16).expect(1);

  uint64_t fetched = 0;
  POST(fi_fetch_atomic(ep, nullptr, 1, nullptr, &fetched, nullptr, peer, base + 8, 0, FI_UINT64,
                       FI_ATOMIC_READ, nullptr));
  CHECK_OK(fi_cntr_wait(gets, 1, -1));
  CHECK_EQ(fetched, 42);
  CHECK_RETURNS(fi_cq_read(errors, domain.buffer(sizeof(fi_cq_tagged_entry)).data, 1), -FI_EAGAIN);
}

SCENARIO(client, openshmem_start_up_checks, .sides = {1}) {
  Node node(openshmem_offer(), {});
  size_t count = 0;
  for (const fi_datatype type : {FI_INT16, FI_UINT16, FI_INT32, FI_UINT32, FI_INT64, FI_UINT64}) {
    for (const fi_op op : {FI_MIN, FI_MAX, FI_SUM, FI_PROD, FI_BAND, FI_BOR, FI_BXOR, FI_ATOMIC_WRITE}) {
      CHECK_OK(fi_atomicvalid(node.ep, type, op, &count));
      CHECK_OK(fi_fetch_atomicvalid(node.ep, type, op, &count));
    }
    for (const fi_op op : {FI_CSWAP, FI_MSWAP}) CHECK_OK(fi_compare_atomicvalid(node.ep, type, op, &count));
  }
  if (node.info->domain_attr->max_ep_stx_ctx == 0) return;
  fid_stx* shared = nullptr;
  CHECK_OK(fi_stx_context(node.domain, nullptr, &shared, nullptr));
  node.own(shared);
}

// A lock waits on the counter until a compare-and-swap or a fetching add has changed its word.
SCENARIO(client, openshmem_region_counts_atomics_that_fetch_and_modify) {
  Node node({.caps = FI_RMA | FI_ATOMIC | FI_RMA_EVENT});
  fid_cntr* modified = node.open_counter();
  const Buffer lock = node.buffer(8);
  fid_mr* region = nullptr;
  REQUIRE_OK(fi_mr_reg(node.domain, lock.data, 8, kRemoteAccess, 0, node.unused_key(), FI_RMA_EVENT, &region,
                       nullptr));
  const Remote to = node.trade(node.activate(region, modified), node.base_of(lock));
  if (rank() == 0) {
    const Buffer word = node.buffer(8);
    const Buffer result = node.buffer(8);
    for (const fi_op op : {FI_ATOMIC_READ, FI_SUM, FI_CSWAP}) {
      Op* done = new_op();
      POST(op == FI_CSWAP
               ? fi_compare_atomic(node.ep, word.data, 1, word.desc, result.data, result.desc, result.data,
                                   result.desc, to.peer, to.addr, to.key, FI_UINT64, op, done)
               : fi_fetch_atomic(node.ep, word.data, 1, word.desc, result.data, result.desc, to.peer, to.addr,
                                 to.key, FI_UINT64, op, done));
      await(done);
    }
  }
  meet();
  CHECK_EQ(fi_cntr_read(modified), rank() == 0 ? 0 : 2);
}

}  // namespace
}  // namespace weft::check
