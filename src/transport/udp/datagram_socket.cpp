#include "transport/udp/datagram_socket.h"

#include <rdma/fi_errno.h>

#include "base/event/poller.h"
#include "base/log/log.h"
#include "base/net/interfaces.h"
#include "base/os/net/host_network.h"
#include "transport/sockets.h"
#include "transport/stream/pacing.h"
#include "transport/udp/socket.h"

namespace weft::udp {
namespace {

constexpr size_t kBufferSize = 65536;
constexpr int kReadsPerSweep = 64;

// The index of the interface that has `address`. For the wildcard it is 0, which lets the routing table
// choose.
unsigned interface_with(const Address& address) {
  for (const Interface& interface : list_interfaces()) {
    if (interface.address.same_host(address) || (address.is_loopback() && interface.address.is_loopback())) {
      return interface_index(interface.name);
    }
  }
  return 0;
}

}  // namespace

DatagramSocket::DatagramSocket(Poller& poller, const Address& address)
    : DatagramSocket(
          poller, open_plain_socket(address, address.family() == kIpv6Family ? interface_with(address) : 0)) {
}

DatagramSocket::DatagramSocket(Poller& poller, Descriptor socket)
    : Task(poller), address_(local_address(socket.get())), buffer_(allocate_bytes(kBufferSize)) {
  set_descriptor(std::move(socket));
}

void DatagramSocket::read_with(DatagramReader& reader) {
  reader_ = &reader;
  watch(Readiness::kReadable);
}

bool DatagramSocket::send(const Address& destination, std::span<const iovec> pieces) const {
  return send_datagram(descriptor(), destination, pieces);
}

bool DatagramSocket::read_one() {
  Address sender;
  const std::optional<size_t> size = receive_datagram(descriptor(), {buffer_.get(), kBufferSize}, sender);
  if (!size) return false;
  reader_->on_datagram(sender, Bytes(buffer_.get(), *size));
  return true;
}

bool DatagramSocket::poll() {
  if (std::exchange(read_by_sweep_, false)) return false;
  poller().spend(Poller::kSystemCall);
  const bool heard = read_one();
  idle_polls_ = heard ? 0 : idle_polls_ + 1;
  if (idle_polls_ >= kPollsBeforeCooling) deactivate();
  return heard;
}

// A call of the program's takes one datagram, as recv() does, since it may have posted one buffer many times.
// Only a socket that cannot be polled has to take more.
bool DatagramSocket::on_ready(Readiness /*events*/) {
  if (active()) return false;
  idle_polls_ = 0;
  if (poller().active_count() < kMostHotSockets) {
    activate();
    read_by_sweep_ = read_one();
  } else {
    for (int count = 0; count < kReadsPerSweep && read_one();) ++count;
  }
  return true;
}

void DatagramSocket::on_failure(const Failure& failure) noexcept {
  kCoreLog.warn(FI_LOG_EP_DATA, "a datagram was lost: {}", failure.what());
  deactivate();
}

void DatagramSocket::check_group(const Address& group) const {
  if (!group.is_multicast() || group.family() != address_.family() || group.port() == 0) {
    fail(FI_EINVAL, "{} is not a multicast address, with a port number, of the family of {}",
         group.to_string(), address_.to_string());
  }
}

DatagramSocket::Membership::Membership(DatagramSocket& socket, const Address& group)
    : descriptor_(socket.descriptor()), group_(group), interface_(interface_with(socket.address_)) {
  if (!socket.address_.is_wildcard() || socket.address_.port() != group.port()) {
    own_socket_.reset(new DatagramSocket(socket.poller(), open_group_socket(group_, interface_)));
    own_socket_->read_with(*socket.reader_);
    descriptor_ = own_socket_->descriptor();
  }
  join_group(descriptor_, group_, interface_);
}

DatagramSocket::Membership::~Membership() { leave_group(descriptor_, group_, interface_); }

}  // namespace weft::udp
