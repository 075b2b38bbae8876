// What MPICH 5.0 and Intel MPI ask of a provider, in the way that they ask it.
#include "check/fixture/node.h"

namespace weft::check {
namespace {

constexpr uint64_t kProtocolBits = 0x00c0'0000'0000'0000;  // ignored by every ordinary receive
constexpr uint64_t kTagFormat = 0x00c0'0000'7fff'ffff;

// The first question has no hints. The second asks for every capability that the chosen entry listed.
uint64_t listed_caps(uint32_t api) {
  fi_info* list = nullptr;
  CHECK_OK(fi_getinfo(api, nullptr, nullptr, 0, nullptr, &list));
  const Info all(list);
  const Info chosen = find_offer({.caps = FI_TAGGED});
  for (const fi_info* entry = list; entry != nullptr; entry = entry->next) {
    if (entry->ep_attr->type == FI_EP_RDM &&
        std::strcmp(entry->fabric_attr->prov_name, chosen->fabric_attr->prov_name) == 0) {
      return entry->caps;
    }
  }
  fail("fi_getinfo without hints does not list the provider");
}

Wants mpich_hints() {
  constexpr uint32_t kApi = FI_VERSION(1, 19);
  return {.caps = listed_caps(kApi),
          .order = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW | FI_ORDER_ATOMIC_WAR |
                   FI_ORDER_ATOMIC_WAW,
          .tx_flags = FI_COMPLETION | FI_DELIVERY_COMPLETE,
          .rx_flags = FI_COMPLETION,
          .cq_data = 4,
          .mr_mode = FI_MR_ENDPOINT,
          .api = kApi,
          .hints = [](fi_info& hints) {
            hints.domain_attr->av_type = FI_AV_TABLE;
            hints.domain_attr->control_progress = FI_PROGRESS_MANUAL;
            hints.ep_attr->mem_tag_format = kTagFormat;
          }};
}

struct Mpich : Node {
  Mpich() : Node(mpich_hints(), {.binding = FI_SELECTIVE_COMPLETION, .before_enable = count_rma}) {}

  static fid_cntr*& rma_counter() {
    static fid_cntr* counter = nullptr;
    return counter;
  }
  static void count_rma(Node& node) { rma_counter() = node.count(FI_READ | FI_WRITE); }
};

SCENARIO(client, mpich_selection_and_sends) {
  Mpich node;
  CHECK_EQ(node.info->domain_attr->threading, FI_THREAD_DOMAIN);
  CHECK_BITS(node.info->tx_attr->op_flags, FI_COMPLETION | FI_DELIVERY_COMPLETE);
  for (const size_t size : kTypicalSizes) {
    working_on_size(size);
    const Buffer out = node.filled(size, 1);
    Op* op = new_op();
    if (size <= node.info->tx_attr->inject_size) {
      node.inject(out, {.tag = 7, .flags = FI_REMOTE_CQ_DATA, .data = as_word(rank())});
    } else {
      POST(fi_tsenddata(node.ep, out.data, size, nullptr, rank(), node.peer, 7, op));
    }
    CHECK_EQ(node.recv_pattern(size, 1, {.tag = 7, .ignore = kProtocolBits, .peer = node.peer}).data,
             Node::peer_rank());
    if (size > node.info->tx_attr->inject_size) await(op);
  }
}

// The minimum is set after fi_enable. The buffers are cancelled at the end, and each must say so.
SCENARIO(client, mpich_active_message_buffers) {
  Mpich node;
  const size_t minimum = 16384;
  CHECK_OK(fi_setopt(&node.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, sizeof minimum));
  std::vector<Op*> buffers;
  for (int i = 0; i < 8; ++i) {
    const iovec iov = node.buffer(2 * kMiB).iov();
    const fi_msg message{&iov, nullptr, 1, FI_ADDR_UNSPEC, buffers.emplace_back(new_op()), 0};
    POST(fi_recvmsg(node.ep, &message, FI_MULTI_RECV | FI_COMPLETION));
  }
  const Buffer out = node.filled(64, 1);
  POST(fi_inject(node.ep, out.data, out.size, node.peer));
  const Completion arrival = await(buffers[0]);
  Buffer{static_cast<char*>(arrival.buf), arrival.len}.expect(1);
  for (Op* buffer : buffers) {
    static_cast<void>(fi_cancel(&node.ep->fid, buffer));
    await_error(buffer, FI_ECANCELED);
  }
}

// A dynamic window is the whole address space, and a flush waits on the counter alone.
SCENARIO(client, mpich_dynamic_window) {
  Mpich node;
  const Buffer local = node.host_buffer(kLarge);
  const Remote remote =
      node.trade(node.register_memory({nullptr, UINTPTR_MAX}, kRemoteAccess), as_word(local.data));
  node.write(node.filled(kLarge, 1), remote, FI_DELIVERY_COMPLETE);
  await_count(Mpich::rma_counter(), 1);
  const Buffer back = node.buffer(kLarge);
  node.read(back, remote);
  await_count(Mpich::rma_counter(), 2);
  back.expect(1);
}

SCENARIO(client, mpich_finalize_right_after_inject) {
  Mpich node;
  if (rank() == 1) {
    node.recv_pattern(8, 1);
    return;
  }
  node.inject(node.filled(8, 1));
  node.close(node.ep);
}

SCENARIO(client, intel_mpi_selection) {
  Node node({.caps = listed_caps(0), .order = FI_ORDER_SAS, .api = FI_VERSION(1, 8)});
  node.round_trip();
}

}  // namespace
}  // namespace weft::check
