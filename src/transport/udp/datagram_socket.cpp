#include "transport/udp/datagram_socket.h"

#include <net/if.h>
#include <rdma/fi_errno.h>

#include <cerrno>

#include "base/event/poller.h"
#include "base/log/log.h"
#include "base/net/interfaces.h"
#include "transport/sockets.h"
#include "transport/stream/pacing.h"
#include "transport/udp/socket.h"

namespace weft::udp {
namespace {

constexpr size_t kBufferSize = 65536;
constexpr int kReadsPerSweep = 64;

// 0, which leaves the choice to the routing table, for the wildcard.
unsigned interface_index(const Address& address) {
  for (const Interface& interface : list_interfaces()) {
    if (interface.address.same_host(address) || (address.is_loopback() && interface.address.is_loopback())) {
      return if_nametoindex(interface.name.c_str());
    }
  }
  return 0;
}

Descriptor open_endpoint_socket(const Address& address) {
  Descriptor socket = open_socket(address.family());
  bind_socket(socket.get(), address);
  // IPv4 sends to a group from the interface that has the bound address; IPv6 has to be told.
  if (address.family() == AF_INET6) {
    set_option(socket.get(), IPPROTO_IPV6, IPV6_MULTICAST_IF, static_cast<int>(interface_index(address)));
  }
  return socket;
}

Descriptor open_group_socket(const group_req& request) {
  Descriptor socket = open_socket(request.gr_group.ss_family);
  // Every member on this host binds to the same address.
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  auto group = request.gr_group;
  if (group.ss_family == AF_INET6)
    reinterpret_cast<sockaddr_in6&>(group).sin6_scope_id = request.gr_interface;
  if (bind(socket.get(), reinterpret_cast<const sockaddr*>(&group), sizeof group) != 0) {
    fail_errno("cannot bind to the multicast address");
  }
  return socket;
}

}  // namespace

DatagramSocket::DatagramSocket(Poller& poller, const Address& address)
    : DatagramSocket(poller, open_endpoint_socket(address)) {}

DatagramSocket::DatagramSocket(Poller& poller, Descriptor socket)
    : Task(poller), address_(local_address(socket.get())), buffer_(allocate_bytes(kBufferSize)) {
  set_descriptor(std::move(socket));
  // Otherwise it also hears the groups that other sockets of this host have joined. Old kernels refuse.
  const int off = 0;
  setsockopt(descriptor(), IPPROTO_IP, IP_MULTICAST_ALL, &off, sizeof off);
  setsockopt(descriptor(), IPPROTO_IPV6, IPV6_MULTICAST_ALL, &off, sizeof off);
}

void DatagramSocket::read_with(DatagramReader& reader) {
  reader_ = &reader;
  watch(Readiness::kReadable);
}

bool DatagramSocket::send(const Address& destination, std::span<const iovec> pieces) const {
  sockaddr_storage storage;
  const msghdr message{.msg_name = &storage,
                       .msg_namelen = destination.to_sockaddr(storage),
                       .msg_iov = const_cast<iovec*>(pieces.data()),
                       .msg_iovlen = pieces.size()};
  if (sendmsg(descriptor(), &message, 0) >= 0) return true;
  const int error = errno;
  if (error == EAGAIN || error == ENOBUFS || error == EINTR) return false;
  const std::string attempt = "cannot send a datagram to " + destination.to_string();
  errno = error;
  fail_errno(attempt);
}

bool DatagramSocket::read_one() {
  sockaddr_storage sender;
  socklen_t sender_size = sizeof sender;
  const ssize_t size = recvfrom(descriptor(), buffer_.get(), kBufferSize, 0,
                                reinterpret_cast<sockaddr*>(&sender), &sender_size);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (size < 0) fail_errno("cannot read a udp socket");
  reader_->on_datagram(Address::from_sockaddr(&sender, sender_size).value(), Bytes(buffer_.get(), size));
  return true;
}

bool DatagramSocket::poll() {
  poller().spend(Poller::kSystemCall);
  const bool heard = read_one();
  idle_polls_ = heard ? 0 : idle_polls_ + 1;
  if (idle_polls_ >= kPollsBeforeCooling) deactivate();
  return heard;
}

bool DatagramSocket::on_ready(Readiness /*events*/) {
  for (int count = 0; count < kReadsPerSweep && read_one();) ++count;
  idle_polls_ = 0;
  if (poller().active_count() < kMostActiveForHeat) activate();
  return true;
}

void DatagramSocket::on_failure(const Failure& failure) noexcept {
  kCoreLog.warn(FI_LOG_EP_DATA, "a datagram was lost: {}", failure.what());
  deactivate();
}

void DatagramSocket::check_group(const Address& group) const {
  sockaddr_storage storage{};
  group.to_sockaddr(storage);
  const std::byte* bytes = bytes_of(storage).data();
  const bool multicast = group.family() == AF_INET
                             ? IN_MULTICAST(ntohl(load<sockaddr_in>(bytes).sin_addr.s_addr))
                             : load<sockaddr_in6>(bytes).sin6_addr.s6_addr[0] == 0xff;
  if (!multicast || group.family() != address_.family() || group.port() == 0) {
    fail(FI_EINVAL, "{} is not a multicast address, with a port number, of the family of {}",
         group.to_string(), address_.to_string());
  }
}

DatagramSocket::Membership::Membership(DatagramSocket& socket, const Address& group)
    : descriptor_(socket.descriptor()) {
  request_.gr_interface = interface_index(socket.address_);
  group.to_sockaddr(request_.gr_group);
  if (!socket.address_.is_wildcard() || socket.address_.port() != group.port()) {
    own_socket_.reset(new DatagramSocket(socket.poller(), open_group_socket(request_)));
    own_socket_->read_with(*socket.reader_);
    descriptor_ = own_socket_->descriptor();
  }
  if (change(MCAST_JOIN_GROUP) != 0) fail_errno("cannot join the multicast group");
}

DatagramSocket::Membership::~Membership() { change(MCAST_LEAVE_GROUP); }

int DatagramSocket::Membership::change(int option) const {
  const int level = request_.gr_group.ss_family == AF_INET ? IPPROTO_IP : IPPROTO_IPV6;
  return setsockopt(descriptor_, level, option, &request_, sizeof request_);
}

}  // namespace weft::udp
