#include "base/os/net/inspection_listener.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/os/file.h"
#include "base/os/net/inspection_socket.h"

namespace weft {
namespace {

using Format = InspectionListener::Format;

Format format_asked_for(char word) {
  if (word == InspectionSocket::kWantText) return Format::kText;
  return word == InspectionSocket::kWantContacts ? Format::kJsonWithContacts : Format::kJson;
}

}  // namespace

int InspectionListener::open() {
  socket_ = std::make_shared<InspectionSocket>(InspectionSocket::listen());
  return socket_->descriptor();
}

void InspectionListener::answer(const std::function<std::string(Format)>& snapshot) const {
  constexpr uid_t kRoot = 0;
  const auto question = socket_->receive(false);
  if (!question) return;
  if (question->sender.uid != geteuid() && question->sender.uid != kRoot) {
    socket_->answer(*question, InspectionSocket::kRefused);
    return;
  }
  try {
    const Descriptor file(memfd_create("weft-snapshot", MFD_CLOEXEC), "cannot create a snapshot");
    if (!write_all(file.get(), snapshot(format_asked_for(question->word))))
      fail_errno("cannot write a snapshot");
    socket_->answer(*question, InspectionSocket::kSnapshot, file);
  } catch (const std::exception&) {
    socket_->answer(*question, InspectionSocket::kSnapshot);
    throw;
  }
}

}  // namespace weft
