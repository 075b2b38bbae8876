// FI_EP_DGRAM. These expect the few datagrams that they send to arrive, as they do on a quiet network.
#include <algorithm>

#include "check/fixture/node.h"
#include "client/control/socket_calls.h"

namespace weft::check {
namespace {

Wants datagrams(uint64_t caps = 0, uint32_t protocol = FI_PROTO_UNSPEC) {
  return {.caps = FI_MSG | caps, .hints = [protocol](fi_info& hints) {
            hints.ep_attr->type = FI_EP_DGRAM;
            hints.ep_attr->protocol = protocol;
          }};
}

sockaddr_in ipv4_name_of(fid_ep* endpoint) {
  const std::string name = name_of(&endpoint->fid);
  sockaddr_in address{};
  name.copy(reinterpret_cast<char*>(&address), sizeof address);
  REQUIRE(name.size() == sizeof address && address.sin_family == AF_INET);
  return address;
}

// An ordinary socket on an endpoint's host.
class Socket {
 public:
  explicit Socket(sockaddr_in host) : address_(host) {
    address_.sin_port = 0;
    socklen_t size = sizeof address_;
    CHECK_OK(bind(socket_.get(), reinterpret_cast<sockaddr*>(&address_), size));
    CHECK_OK(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address_), &size));
  }

  [[nodiscard]] std::string name() const {
    return {reinterpret_cast<const char*>(&address_), sizeof address_};
  }
  [[nodiscard]] uint16_t port() const { return address_.sin_port; }
  void send(Buffer message, const sockaddr_in& to) const {
    CHECK_EQ(sendto(socket_.get(), message.data, message.size, 0, reinterpret_cast<const sockaddr*>(&to),
                    sizeof to),
             message.size);
  }
  [[nodiscard]] ssize_t receive(Buffer space) const {
    await_readable(socket_.get());
    return recv(socket_.get(), space.data, space.size, 0);
  }

 private:
  tools::InheritedFd socket_ = tools::open_socket(AF_INET, SOCK_DGRAM);
  sockaddr_in address_;
};

// The receive is posted before the datagram leaves, since it might otherwise be dropped.
Completion pass(Node& node, Buffer message, Buffer space, const Envelope& envelope = {}) {
  Op* op = rank() == 1 ? node.recv(space) : nullptr;
  meet();
  return await_any(rank() == 1 ? op : node.send(message, envelope));
}

SCENARIO(dgram, sizes) {
  Node node(datagrams());
  const size_t largest = std::min<size_t>(node.info->ep_attr->max_msg_size, 64 * kKiB);
  for (const size_t size : {size_t{0}, size_t{1}, size_t{33}, largest / 2, largest}) {
    working_on_size(size);
    const Buffer space = node.buffer(largest);
    const Completion done = pass(node, node.filled(size, size), space);
    CHECK_EQ(done.err, 0);
    CHECK_BITS(done.flags, FI_MSG | (rank() == 0 ? FI_SEND : FI_RECV));
    if (rank() == 0) continue;
    CHECK_EQ(done.len, size);
    space.first(size).expect(size);
    space.from(size).expect_blank();
  }
}

SCENARIO(dgram, vectors_and_inject) {
  Node node(datagrams());
  const Pieces pieces =
      node.pieces(900, std::min(node.info->tx_attr->iov_limit, node.info->rx_attr->iov_limit));
  const Buffer small = node.buffer(8);
  if (rank() == 0) {
    pieces.fill(1);
    small.fill(2);
    meet();
    await(node.send(pieces));
    meet();
    node.inject(small);
    small.blank();
    return;
  }
  Op* op = node.recv(pieces);
  meet();
  CHECK_EQ(await(op).len, 900);
  pieces.expect(1);
  op = node.recv(small);
  meet();
  await(op);
  small.expect(2);
}

// fi_ubertest posts one buffer many times, and looks at it after each read.
SCENARIO(udp, each_read_fills_one_buffer, .sides = {1}) {
  Wants wants = datagrams(0, FI_PROTO_UDP);
  wants.progress = FI_PROGRESS_AUTO;
  Node node(wants, {.cq = cq_attr(FI_CQ_FORMAT_TAGGED, FI_WAIT_UNSPEC)});
  const sockaddr_in name = ipv4_name_of(node.ep);
  const Socket socket(name);
  const Buffer space = node.buffer(8);
  constexpr uint64_t kDatagrams = 4;
  for (uint64_t seed = 1; seed <= kDatagrams; ++seed) node.recv(space);
  for (uint64_t seed = 1; seed <= kDatagrams; ++seed) socket.send(node.filled(8, seed), name);
  meet_idle();
  space.expect_blank();
  for (uint64_t seed = 1; seed <= kDatagrams; ++seed) {
    fi_cq_tagged_entry entry{};
    idle_until([&] { return fi_cq_sread(node.cq, &entry, 1, nullptr, 0) == 1; }, "a datagram");
    space.expect(seed);
  }
}

SCENARIO(dgram, truncation) {
  Node node(datagrams());
  const Buffer space = node.buffer(200);
  const Completion done = pass(node, node.filled(200, 1), space.first(50));
  if (rank() == 0) return;
  CHECK_EQ(done.err, FI_ETRUNC);
  CHECK_EQ(done.olen, 150);
  space.first(50).expect(1);
  space.from(50).expect_blank();
}

SCENARIO(dgram, source) {
  Node node(datagrams(FI_SOURCE));
  const Completion done = pass(node, node.filled(8, 1), node.buffer(8));
  if (rank() == 1) CHECK_EQ(done.source, node.peer);
}

SCENARIO(dgram, remote_data) {
  Wants wants = datagrams();
  wants.cq_data = 4;
  Node node(wants);
  const Completion done =
      pass(node, node.filled(8, 1), node.buffer(8), {.flags = FI_REMOTE_CQ_DATA, .data = 77});
  if (rank() == 0) return;
  CHECK_BITS(done.flags, FI_REMOTE_CQ_DATA);
  CHECK_EQ(done.data, 77);
}

SCENARIO(udp, talks_to_an_ordinary_socket, .sides = {1}) {
  Node node(datagrams(FI_SOURCE, FI_PROTO_UDP));
  const sockaddr_in name = ipv4_name_of(node.ep);
  const Socket socket(name);
  const Buffer space = node.buffer(1000);
  const auto hear_socket = [&] {
    Op* op = node.recv(space);
    socket.send(node.filled(300, 1), name);
    const Completion done = await(op);
    CHECK_EQ(done.len, 300);
    space.first(300).expect(1);
    return done.source;
  };
  CHECK_EQ(hear_socket(), FI_ADDR_NOTAVAIL);
  const fi_addr_t address = node.insert(node.av, socket.name());
  CHECK_EQ(hear_socket(), address);

  node.send_pattern(400, 2, {.peer = address});
  CHECK_EQ(socket.receive(space), 400);
  space.first(400).expect(2);
}

SCENARIO(udp, refuses_what_a_datagram_cannot_hold, .sides = {1}) {
  Node node(datagrams(0, FI_PROTO_UDP));
  CHECK_REFUSED(node.try_send(whole(node.buffer(64 * kKiB)), {.op = new_op()}));
  CHECK_REFUSED(node.try_send(whole(node.buffer(8)), {.flags = FI_REMOTE_CQ_DATA, .op = new_op()}));
  CHECK_REFUSED(fi_tinject(node.ep, "tag", 3, node.peer, 1));
  CHECK_REFUSED(fi_inject_write(node.ep, "rma", 3, node.peer, 0, 1));
}

SCENARIO(udp, a_flood_of_unwanted_datagrams_is_not_all_kept, .sides = {1}) {
  constexpr int kFlood = 40000;
  Node node(datagrams(0, FI_PROTO_UDP));
  const Buffer message = node.filled(1400, 1);
  for (int i = 0; i < kFlood; ++i) await(node.send(message));
  settle();
  int kept = 0;
  for (;; ++kept) {
    Op* op = node.recv(message);
    fi_cq_read(node.cq, nullptr, 0);
    fi_cancel(&node.ep->fid, op);
    if (await_any(op).err == FI_ECANCELED) break;
  }
  CHECK(kept < kFlood / 2);
  Op* op = node.recv(node.buffer(8));
  node.send_pattern(8, 2);
  CHECK_EQ(await(op).len, 8);
}

Wants multicast_by_default() {
  return {.caps = FI_MSG | FI_MULTICAST, .tx_flags = FI_MULTICAST, .hints = [](fi_info& hints) {
            hints.ep_attr->type = FI_EP_DGRAM;
          }};
}

SCENARIO(udp, claims_no_atomics_or_collectives, .sides = {1}) {
  Domain domain(multicast_by_default());
  fid_ep* ep = domain.open_endpoint(nullptr, nullptr);
  size_t count = 0;
  fi_atomic_attr atomic{};
  fi_collective_attr collective{.op = FI_NOOP, .datatype = FI_VOID};
  CHECK_REFUSED(fi_atomicvalid(ep, FI_INT8, FI_SUM, &count));
  CHECK_REFUSED(fi_query_atomic(domain.domain, FI_INT8, FI_SUM, &atomic, 0));
  CHECK_REFUSED(fi_query_collective(domain.domain, FI_BARRIER, &collective, 0));
}

SCENARIO(udp, keeps_multicast_as_a_default_flag, .sides = {1}) {
  Domain domain(multicast_by_default());
  uint64_t flags = FI_TRANSMIT;
  REQUIRE_OK(fi_control(&domain.open_endpoint(nullptr, nullptr)->fid, FI_GETOPSFLAG, &flags));
  CHECK_BITS(flags, FI_MULTICAST);
}

void try_multicast(bool on_own_port) {
  Node node(datagrams(FI_MULTICAST | FI_SOURCE, FI_PROTO_UDP), {.before_enable = [](Node& self) {
              self.eq = self.open_eq();
              CHECK_OK(fi_ep_bind(self.ep, &self.eq->fid, 0));
            }});
  // Elsewhere the datagrams would reach hosts that have no part in this.
  const sockaddr_in name = ipv4_name_of(node.ep);
  REQUIRE(ntohl(name.sin_addr.s_addr) >> 24 == 127);
  sockaddr_in group = name;
  if (!on_own_port) group.sin_port = Socket(name).port();
  group.sin_addr.s_addr = htonl(0xefff'0a07);  // 239.255.10.7

  const auto join = [&](fid_ep* endpoint, uint64_t flags) {
    fid_mc* membership = nullptr;
    CHECK_OK(fi_join(endpoint, &group, flags, &membership, &group));
    const Event event = await_event(node.eq, FI_JOIN_COMPLETE);
    CHECK_EQ(event.subject, &membership->fid);
    CHECK_EQ(event.context, &group);
    return membership;
  };
  fid_ep* other = node.open_endpoint(node.cq, node.av);
  CHECK_OK(fi_ep_bind(other, &node.eq->fid, 0));
  CHECK_OK(fi_enable(other));
  fid_mc* both_ways = join(node.ep, 0);
  fid_mc* listener = join(other, FI_RECV);
  fid_mc* unwanted = nullptr;
  CHECK_REFUSED(fi_join(node.ep, &name, 0, &unwanted, nullptr));

  const Envelope to_group{.peer = fi_mc_addr(both_ways), .flags = FI_MULTICAST};
  const Buffer space = node.buffer(100);
  Op* heard = node.recv(space, {.ep = other});
  Op* echo = node.recv(node.buffer(100));
  node.send_pattern(100, 1, to_group);
  CHECK_EQ(await(heard).source, node.peer);
  space.expect(1);
  await(echo);

  CHECK_OK(fi_close(&listener->fid));
  heard = node.recv(space, {.ep = other});
  echo = node.recv(node.buffer(100));
  node.send_pattern(100, 2, to_group);
  await(echo);
  settle();
  CHECK(!heard->completed());

  CHECK_OK(fi_close(&both_ways->fid));
  CHECK_REFUSED(node.try_send(whole(space), to_group));
}

SCENARIO(udp, multicast, .sides = {1}) { try_multicast(true); }

SCENARIO(udp, multicast_at_another_port, .sides = {1}) { try_multicast(false); }

}  // namespace
}  // namespace weft::check
