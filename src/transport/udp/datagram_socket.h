// Plain datagrams, with nothing added: the far end may be an ordinary socket.
#pragma once

#include <rdma/fabric.h>
#include "base/bytes.h"
#include "base/event/poller.h"
#include "base/net/address.h"

namespace weft::udp {

class DatagramReader {
 public:
  // The bytes last until the call returns.
  virtual void on_datagram(const Address& sender, Bytes payload) = 0;

 protected:
  ~DatagramReader() = default;
};

class DatagramSocket final : public Task {
 public:
  // Receives what is sent to a multicast group, for as long as it exists.
  class Membership;

  // Throws FI_EADDRINUSE if `address` is taken. Port number 0 picks a free one.
  DatagramSocket(Poller& poller, const Address& address);

  [[nodiscard]] const Address& address() const { return address_; }
  // Until then, datagrams wait in the kernel.
  void read_with(DatagramReader& reader);
  // False if the kernel has no room for now.
  bool send(const Address& destination, std::span<const iovec> pieces) const;

  // Throws unless `group` is a multicast address that this socket could send to.
  void check_group(const Address& group) const;

 private:
  DatagramSocket(Poller& poller, Descriptor socket);

  bool poll() override;
  bool on_ready(Readiness events) override;
  void rest() override { deactivate(); }
  void on_failure(const Failure& failure) noexcept override;
  bool read_one();

  Address address_;
  DatagramReader* reader_ = nullptr;
  HeapBytes buffer_;
  uint32_t idle_polls_ = 0;
  // A round may follow a sweep within one call.
  bool read_by_sweep_ = false;
};

class DatagramSocket::Membership {
 public:
  // Joins on the interface that has `socket`'s address, and delivers to its reader. `socket` must outlive it.
  Membership(DatagramSocket& socket, const Address& group);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership();

 private:
  // Null if the endpoint's socket already receives at the group's port number.
  std::unique_ptr<DatagramSocket> own_socket_;
  int descriptor_;
  Address group_;
  unsigned interface_;
};

}  // namespace weft::udp
