// The control line: a stream socket over which two processes of a tool keep in step, beside the fabric.
#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "client/control/control_socket.h"

namespace weft::tools {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

enum class Side : uint8_t { kClient, kServer };

class HangUp : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "the other side has gone"; }
};

// Carries whole messages. Values travel in the host's layout, which all supported machines share.
class Line {
 public:
  explicit Line(InheritedFd socket) : socket_(std::move(socket)) {}

  static std::pair<Line, Line> pair();
  // Keeps trying for a few seconds, since the two sides are often started together.
  static Line connect(const std::string& host, uint16_t port, int family, uint16_t source_port = 0);

  // Fails unless the other side greets with the same words.
  void greet(std::string_view words);

  void send_text(std::string_view bytes);
  std::string receive_text();
  std::string trade_text(std::string_view mine) {
    send_text(mine);
    return receive_text();
  }

  template <class Value>
  requires std::is_trivially_copyable_v<Value>
  void send(const Value& value) { send_text({reinterpret_cast<const char*>(&value), sizeof value}); }
  template <class Value>
  requires std::is_trivially_copyable_v<Value> Value receive() {
    Value value{};
    receive_exactly(&value, sizeof value);
    return value;
  }
  template <class Value>
  Value trade(const Value& mine) {
    send(mine);
    return receive<Value>();
  }

  // How long a receive waits before it fails.
  void set_patience(Seconds patience) { patience_ = patience; }
  [[nodiscard]] Seconds patience() const { return patience_; }

  // Ends the line even where forked processes hold copies of it.
  void hang_up();
  [[nodiscard]] bool readable() const;
  [[nodiscard]] bool hung_up() const;
  // This end's IP address; loopback for a pair.
  [[nodiscard]] Address local_address() const { return address_of(socket_); }
  // For another protocol, which goes on where this one stops.
  InheritedFd take_socket() { return std::move(socket_); }

 private:
  void receive_exactly(void* value, size_t size);
  void read_bytes(void* bytes, size_t size);
  [[nodiscard]] bool await(Awaited awaited, Seconds limit) const;

  InheritedFd socket_;
  Seconds patience_{30};
};

class Listener {
 public:
  // An empty `host` means every interface, and port 0 a free port.
  Listener(const std::string& host, uint16_t port, int family) : socket_(listen_at(host, port, family)) {}

  [[nodiscard]] uint16_t port() const { return address_of(socket_).port(); }
  [[nodiscard]] int socket() const { return socket_.get(); }
  Line accept() { return Line(accept_from(socket_)); }

 private:
  InheritedFd socket_;
};

}  // namespace weft::tools
