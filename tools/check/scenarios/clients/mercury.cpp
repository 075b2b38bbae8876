// What Mercury, the RPC layer of DAOS, asks of a provider, in the way that it asks it.
#include <rdma/fi_ext.h>
#include <rdma/providers/fi_log.h>

#include <atomic>

#include "check/fixture/node.h"

namespace weft::check {
namespace {

// Mercury knows providers by name, and insists on each one's protocol and address format.
void add_known_protocol(fi_info& hints) {
  struct Known {
    std::string_view name;
    uint32_t protocol;
    uint32_t format;
  };
  constexpr std::array<Known, 4> kKnown{{{"tcp", FI_PROTO_XNET, FI_SOCKADDR_IN},
                                         {"tcp;ofi_rxm", FI_PROTO_RXM, FI_SOCKADDR_IN},
                                         {"sockets", FI_PROTO_SOCK_TCP, FI_SOCKADDR_IN},
                                         {"shm", FI_PROTO_SHM, FI_ADDR_STR}}};
  for (const Known& known : kKnown) {
    if (known.name != assignment().provider) continue;
    hints.ep_attr->protocol = known.protocol;
    hints.addr_format = known.format;
  }
}

Wants mercury_hints(uint64_t more_caps = 0) {
  return {.caps = FI_MSG | FI_TAGGED | FI_RMA | FI_DIRECTED_RECV | more_caps,
          .tx_flags = FI_INJECT_COMPLETE,
          .threading = FI_THREAD_SAFE,
          .api = FI_VERSION(1, 20),
          .hints = add_known_protocol};
}

SCENARIO(client, mercury_selection) {
  const Info first = find_offer(mercury_hints());
  for (const size_t depth : {512, 4096}) {
    Wants wants = mercury_hints();
    wants.hints = [&](fi_info& hints) {
      add_known_protocol(hints);
      hints.domain_attr->name = strdup(first->domain_attr->name);
      hints.tx_attr->size = hints.rx_attr->size = depth;
    };
    Node node(wants);
    CHECK(node.info->domain_attr->cq_data_size >= 4);
    CHECK(node.info->domain_attr->mr_key_size <= 8);
    CHECK_EQ(node.info->caps & FI_SOURCE_ERR, 0);
    bool firewall = false;
    size_t size = sizeof firewall;
    const int code = fi_getopt(&node.ep->fid, FI_OPT_ENDPOINT, FI_OPT_FIREWALL_ADDR, &firewall, &size);
    CHECK(code == 0 || code == -FI_ENOPROTOOPT);
    node.round_trip();
  }
}

// Both sides only ever sleep on the descriptor: through first contact, and a put too large to leave at once.
SCENARIO(client, mercury_sleeps_between_events) {
  Node node(mercury_hints(), {.cq = cq_attr(FI_CQ_FORMAT_TAGGED, FI_WAIT_FD, 131072)});
  const Window window = node.window(16 * kMiB);
  const auto drive = [&] { static_cast<void>(fi_cq_read(node.cq, nullptr, 0)); };
  set_progress(drive);
  const auto sleep_until = [&](Op* op) {
    fi_cq_tagged_entry entry{};
    ssize_t count = 0;
    const auto woken = [&] {
      sleep_on_descriptor(node.fabric, &node.cq->fid);
      return (count = fi_cq_read(node.cq, &entry, 1)) != -FI_EAGAIN;
    };
    idle_until(woken, "a completion");
    CHECK_RETURNS(count, 1);
    CHECK_EQ(entry.op_context, op);
  };
  if (rank() == 0)
    sleep_until(node.write(node.filled(window.local.size, 1), window.remote, FI_DELIVERY_COMPLETE));
  sleep_until(rank() == 0 ? node.send(node.buffer(8)) : node.recv(node.buffer(8)));
  if (rank() == 1) window.local.expect(1);
  meet();
  set_progress([] {});
}

SCENARIO(client, mercury_cancels_a_multi_receive, .sides = {1}) {
  Node node(mercury_hints(FI_MULTI_RECV), {.before_enable = [](Node& opening) {
              size_t minimum = 0;
              size_t size = sizeof minimum;
              CHECK_OK(fi_getopt(&opening.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, &size));
              minimum = 4096;
              CHECK_OK(fi_setopt(&opening.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum,
                                 sizeof minimum));
            }});
  const Buffer space = node.buffer(64 * kKiB);
  void* desc = space.desc;
  const iovec iov = space.iov();
  Op* op = new_op();
  const fi_msg message{&iov, &desc, 1, FI_ADDR_UNSPEC, op, 0};
  POST(fi_recvmsg(node.ep, &message, FI_MULTI_RECV));
  CHECK_OK(fi_cancel(&node.ep->fid, op));
  CHECK_BITS(await_error(op, FI_ECANCELED).flags, FI_MULTI_RECV);
}

SCENARIO(client, mercury_takes_over_the_log, .sides = {1}) {
  static std::atomic<int> lines = 0;
  static fi_ops_log operations{
      .enabled = [](const fi_provider*, fi_log_level, fi_log_subsys, uint64_t) { return 1; },
      .ready = [](const fi_provider*, fi_log_level, fi_log_subsys, uint64_t, uint64_t*) { return 1; },
      .log = [](const fi_provider*, fi_log_level, fi_log_subsys, const char*, int, const char*) { ++lines; }};
  static fid_logging log{.ops = &operations};
  REQUIRE_OK(fi_import_log(FI_VERSION(1, 20), 0, &log));
  Wants impossible = mercury_hints();
  impossible.cq_data = 1000;
  Info offers;
  CHECK_RETURNS(query(impossible.api, make_hints(impossible).get(), offers), -FI_ENODATA);
  CHECK(lines > 0);
  CHECK_OK(fi_close(&log.fid));
}

// A fence holds the second send back for as long as the first has no receive.
SCENARIO(client, mercury_cancels_a_send_that_has_not_left) {
  Node node({.caps = FI_TAGGED | FI_FENCE, .order = FI_ORDER_SAS});
  if (rank() == 1) {
    meet();
    node.recv_pattern(8, 1);
    node.recv_pattern(8, 3);
    return;
  }
  Op* first = node.send(node.filled(8, 1), {.flags = FI_MATCH_COMPLETE});
  Op* held = node.send(node.filled(8, 2), {.flags = FI_FENCE});
  Op* last = node.send(node.filled(8, 3));
  CHECK_OK(fi_cancel(&node.ep->fid, held));
  await_error(held, FI_ECANCELED);
  await(last);
  meet();
  await(first);
}

}  // namespace
}  // namespace weft::check
