#include "weft/supervise/errand.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/failure.h"
#include "base/os/file.h"
#include "weft/files.h"
#include "weft/supervise/forked.h"

namespace weft::tools {

// The file is not a Descriptor, which a child does not inherit.
Errand::Errand(const std::function<std::string()>& work) : file_(memfd_create("weft-errand", MFD_CLOEXEC)) {
  if (file_ < 0) fail_errno("creating a file in memory");
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) {
    close(file_);
    fail_errno("starting a process");
  }
  if (pid_ > 0) return;

  die_with(parent);
  try {
    _exit(write_all(file_, work()) ? EXIT_SUCCESS : EXIT_FAILURE);
  } catch (const std::exception&) {
    _exit(EXIT_FAILURE);
  }
}

Errand::~Errand() {
  close(file_);
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<std::string> Errand::result() {
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) == 0) return std::nullopt;
  pid_ = 0;
  lseek(file_, 0, SEEK_SET);
  return status == 0 ? read_rest(file_) : "";
}

}  // namespace weft::tools
