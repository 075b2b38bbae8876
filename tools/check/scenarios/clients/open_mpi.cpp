// What Open MPI 4.1 and 5.0 ask of a provider, in the way that they ask it.
#include <rdma/fi_ext.h>

#include "check/fixture/probe.h"

namespace weft::check {
namespace {

constexpr uint64_t kAckBit = 0x1'0000'0000;  // ignored by every ordinary receive
constexpr uint64_t kAnyMpiTag = 0x1'7fff'ffff;
constexpr uint64_t kMtlCaps = FI_TAGGED | FI_LOCAL_COMM | FI_REMOTE_COMM | FI_DIRECTED_RECV;

Wants mtl_hints(uint32_t api = FI_VERSION(1, 5), fi_threading threading = FI_THREAD_DOMAIN) {
  const bool version_5 = api > FI_VERSION(1, 5);
  return {.caps = kMtlCaps | (version_5 ? FI_MSG : 0),
          .order = FI_ORDER_SAS,
          .tx_flags = FI_COMPLETION,
          .rx_flags = FI_COMPLETION,
          .cq_data = 4,
          .threading = threading,
          .progress = FI_PROGRESS_UNSPEC,
          .mr_mode = version_5 ? FI_MR_ALLOCATED : 0,
          .api = api,
          .hints = [](fi_info& hints) { hints.domain_attr->av_type = FI_AV_MAP; }};
}

Setup mtl_setup() {
  return {.cq = cq_attr(FI_CQ_FORMAT_UNSPEC, FI_WAIT_NONE, 100), .binding = FI_SELECTIVE_COMPLETION};
}

SCENARIO(client, openmpi_mtl_selection) {
  Info offers;
  Wants absent = mtl_hints();
  absent.hints = [](fi_info& hints) {
    std::free(hints.fabric_attr->prov_name);
    hints.fabric_attr->prov_name = strdup("not_installed");
  };
  CHECK_RETURNS(query(absent.api, make_hints(absent).get(), offers), -FI_ENODATA);
  Wants devices = mtl_hints(FI_VERSION(1, 18));
  devices.caps |= FI_HMEM;
  const int code = query(devices.api, make_hints(devices).get(), offers);
  CHECK(code == -FI_ENODATA || (code == 0 && (offers->caps & FI_HMEM) != 0));

  for (const Wants& wants :
       {mtl_hints(), mtl_hints(FI_VERSION(1, 9)), mtl_hints(FI_VERSION(1, 18), FI_THREAD_SAFE)}) {
    Node node(wants, mtl_setup());
    CHECK_EQ(node.info->ep_attr->mem_tag_format >> 63U, 1);
    CHECK(name_of(&node.ep->fid).size() <= FI_NAME_MAX);
    node.round_trip();
  }
}

// Entries that differ in nothing would be taken for separate cards, and dealt out among the ranks.
SCENARIO(client, openmpi_mtl_entries_are_distinct, .sides = {1}) {
  std::vector<std::string> seen;
  const Info offers = find_offer(mtl_hints());
  for (const fi_info* offer = offers.get(); offer != nullptr; offer = offer->next) {
    const std::string text = fi_tostr(offer, FI_TYPE_INFO);
    for (const std::string& earlier : seen) CHECK(text != earlier);
    seen.push_back(text);
  }
}

// Small sends switch between inject and send without the queue being read, far beyond its 100 entries.
SCENARIO(client, openmpi_mtl_small_sends) {
  constexpr uint64_t kMessages = 300;
  Node node(mtl_hints(), mtl_setup());
  std::vector<Op*> sends;
  for (uint64_t i = 0; i < kMessages; ++i) {
    if (rank() == 1) {
      const Envelope envelope{.tag = i % 2,
                              .ignore = i % 3 == 0 ? kAnyMpiTag : kAckBit,
                              .peer = i % 5 == 0 ? FI_ADDR_UNSPEC : node.peer};
      CHECK_EQ(node.recv_pattern(8, i, envelope).data, i);
    } else if (i % 4 == 0) {
      node.inject(node.filled(8, i), {.tag = i % 2, .flags = FI_REMOTE_CQ_DATA, .data = i});
    } else {
      sends.push_back(node.send(node.filled(8, i),
                                {.tag = i % 2, .flags = FI_REMOTE_CQ_DATA | FI_COMPLETION, .data = i}));
    }
  }
  await_all(sends);
}

// The claim names address 0, whoever sent the message.
SCENARIO(client, openmpi_mtl_matched_probe) {
  Node node(mtl_hints(), mtl_setup());
  if (rank() == 1) return node.send_pattern(kLarge, 1, {.tag = 5});
  expect_peek_misses(node, {.tag = 6, .ignore = kAckBit, .flags = FI_CLAIM | FI_COMPLETION});
  Op* claim = new_op();
  peek_until_found(node, {.tag = 5, .ignore = kAckBit, .flags = FI_CLAIM | FI_COMPLETION, .op = claim});
  node.recv_pattern(kLarge, 1, {.peer = 0, .flags = FI_CLAIM | FI_COMPLETION, .op = claim});
}

// The acknowledgement has no flags, no context and no vector.
SCENARIO(client, openmpi_mtl_synchronous_send) {
  Node node(mtl_hints(), mtl_setup());
  if (rank() == 0)
    return await_all(
        {node.recv(Buffer{}, {.tag = kAckBit, .peer = node.peer}), node.send(node.filled(8, 1))});
  node.recv_pattern(8, 1);
  POST(node.try_send({}, {.tag = kAckBit}));
}

SCENARIO(client, openmpi_mtl_truncation_names_the_sender) {
  Node node(mtl_hints(), mtl_setup());
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    if (rank() == 0)
      await_any(node.send(node.buffer(size), {.flags = FI_REMOTE_CQ_DATA | FI_COMPLETION, .data = 42}));
    if (rank() == 1)
      CHECK_EQ(await_error(node.recv(node.buffer(4), {.ignore = kAckBit}), FI_ETRUNC).data, 42);
  }
}

SCENARIO(client, openmpi_memory_monitor, .sides = {1}) {
  fid* cache = nullptr;
  const int code = fi_open(FI_VERSION(1, 13), "mr_cache", nullptr, 0, 0, &cache, nullptr);
  if (code == -FI_ENOSYS) return;
  CHECK_OK(code);
  static fi_ops_mem_monitor operations{sizeof operations,
                                       [](fid_mem_monitor*) { return 0; },
                                       [](fid_mem_monitor*) {},
                                       [](fid_mem_monitor*, const void*, size_t) { return 0; },
                                       [](fid_mem_monitor*, const void*, size_t) {},
                                       [](fid_mem_monitor*, const void*, size_t) { return true; }};
  static fid_mem_monitor monitor{.fid = {.fclass = FI_CLASS_MEM_MONITOR}, .export_ops = &operations};
  const int imported = fi_import_fid(cache, &monitor.fid, 0);
  CHECK(imported == 0 || imported == -FI_ENOSYS);
  if (imported == 0) CHECK_OK(fi_close(&monitor.fid));
  CHECK_OK(fi_close(cache));
}

// The hints live on the stack, and a scalable endpoint is opened whenever one is on offer.
SCENARIO(client, openmpi_btl) {
  std::string provider = assignment().provider;
  fi_tx_attr tx{.op_flags = FI_DELIVERY_COMPLETE, .iov_limit = 1};
  fi_rx_attr rx{.iov_limit = 1};
  fi_ep_attr endpoint{.type = FI_EP_RDM};
  fi_domain_attr domain_attr{.mr_mode = FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR};
  fi_fabric_attr fabric_attr{.prov_name = provider.empty() ? nullptr : provider.data()};
  const fi_info hints{.caps = FI_MSG | FI_RMA | FI_ATOMIC,
                      .mode = FI_CONTEXT | FI_CONTEXT2,
                      .tx_attr = &tx,
                      .rx_attr = &rx,
                      .ep_attr = &endpoint,
                      .domain_attr = &domain_attr,
                      .fabric_attr = &fabric_attr};
  Info offer;
  REQUIRE(query(FI_VERSION(1, 5), &hints, offer) == 0);
  Node node(std::move(offer), {});

  fid_ep* sender = node.ep;
  if (node.info->domain_attr->max_ep_tx_ctx > 1) {
    fid_ep* scalable = nullptr;
    fid_ep* receiver = nullptr;
    node.info->ep_attr->tx_ctx_cnt = node.info->ep_attr->rx_ctx_cnt = 1;
    CHECK_OK(fi_scalable_ep(node.domain, node.info.get(), &scalable, nullptr));
    CHECK_OK(fi_scalable_ep_bind(node.own(scalable), &node.av->fid, 0));
    CHECK_OK(fi_tx_context(scalable, 0, &(tx = {.op_flags = FI_DELIVERY_COMPLETE}), &sender, nullptr));
    CHECK_OK(fi_rx_context(scalable, 0, &(rx = {}), &receiver, nullptr));
    CHECK_OK(fi_ep_bind(node.own(sender), &node.cq->fid, FI_TRANSMIT));
    CHECK_OK(fi_ep_bind(node.own(receiver), &node.cq->fid, FI_RECV));
    for (fid_ep* part : {sender, receiver, scalable}) CHECK_OK(fi_enable(part));
    node.peer = node.introduce(scalable, node.av).at(Node::peer_rank());
  }
  const Window window = node.window(8);
  const Buffer out = node.filled(8, 1);
  Op* op = new_op();
  POST(fi_atomic(sender, out.data, 1, out.desc, node.peer, window.remote.addr, window.remote.key, FI_UINT64,
                 FI_ATOMIC_WRITE, op));
  await(op);
  meet();
  window.local.expect(1);
}

}  // namespace
}  // namespace weft::check
