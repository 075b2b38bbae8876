// How `weft inspect` and a process talk: one datagram asks, and one brings back a file with the snapshot.
// The process thus keeps no state for an inspector and never waits for one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <utility>

#include "base/os/descriptor.h"
#include "base/os/net/abstract_name.h"

namespace weft {

class InspectionSocket {
 public:
  enum Word : char { kWantText = 't', kWantJson = 'j', kWantContacts = 'c', kSnapshot = 's', kRefused = 'r' };

  struct Message {
    char word = 0;
    Descriptor file;
    ucred sender{};  // Filled in by the kernel.
    sockaddr_un return_address{};
    socklen_t return_address_size = 0;
  };

  // A process as it knows itself. Containers that share a network have the same pids.
  struct Owner {
    uint64_t pid_namespace = 0;
    pid_t pid = 0;

    bool operator<(const Owner& other) const {
      return std::pair(pid_namespace, pid) < std::pair(other.pid_namespace, other.pid);
    }
  };

  // As this process.
  static InspectionSocket listen();
  // Fails with FI_ECONNREFUSED if that process does not listen.
  static InspectionSocket connect(const Owner& owner);
  // Whose socket has that abstract name, if it is one of these.
  static std::optional<Owner> owner_of(std::string_view name);

  // Neither waits. They return whether the datagram left.
  bool ask(Word word) const { return send(word, Descriptor(), nullptr, 0); }
  bool answer(const Message& question, Word word, const Descriptor& file = {}) const {
    return send(word, file, &question.return_address, question.return_address_size);
  }

  // Files that come with a message are dropped unless one is wanted.
  [[nodiscard]] std::optional<Message> receive(bool file_wanted) const;

  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  InspectionSocket();
  bool send(Word word, const Descriptor& file, const sockaddr_un* to, socklen_t to_size) const;

  Descriptor socket_;
};

}  // namespace weft
