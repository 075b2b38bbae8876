// How `weft inspect` and a process talk: one datagram asks, and one brings back a file with the snapshot.
// The process thus keeps no state for an inspector and never waits for one.
#pragma once

#include <sys/types.h>

#include <optional>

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

  // Where the process that knows itself as `pid` listens.
  static InspectionSocket listen(pid_t pid);
  // Fails with FI_ECONNREFUSED if that process does not listen.
  static InspectionSocket connect(pid_t pid);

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
