// The out-of-band path. The runner talks to one agent on each host, and an agent to the sides it started.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/control/control_socket.h"

namespace weft::check {

struct Note {
  enum class Kind : uint8_t {
    kHello,    // agent to runner:  the protocol's name, the agent's command
    kStart,    // runner to agent:  case, provider
    kShare,    // side to runner:   its contribution to a meeting
    kShared,   // runner to side:   every side's contribution
    kVerdict,  // side to agent:    why it fails, skips or stops
    kStop,     // runner to agent:  make the side say what it waits for, and end
    kKill,     // runner to agent
    kEnded,    // agent to runner:  exit status, the ending in words, verdict, output
  };

  Kind kind{};
  uint8_t rank = 0;
  std::vector<std::string> fields{};
};

// Notes over a stream socket.
class NoteSocket {
 public:
  explicit NoteSocket(tools::InheritedFd socket) : socket_(std::move(socket)) {}

  static NoteSocket between_hosts(tools::InheritedFd socket);

  // A note to a departed reader is dropped; the next receive() reports the departure.
  void send(const Note& note) const;
  // Nothing once the far end has gone, or if what it sent is not a note.
  [[nodiscard]] std::optional<Note> receive() const;
  // Whether receive() has something to report within the given time.
  [[nodiscard]] bool ready(std::chrono::microseconds patience) const;

  // Ends the flow of notes from here, which the far end can see without reading any.
  void hang_up() const;
  [[nodiscard]] bool hung_up(std::chrono::microseconds patience) const;

  [[nodiscard]] pollfd poll_entry(tools::Awaited awaited = tools::Awaited::kInput) const {
    return tools::poll_entry(socket_.get(), awaited);
  }

 private:
  tools::InheritedFd socket_;
};

}  // namespace weft::check
