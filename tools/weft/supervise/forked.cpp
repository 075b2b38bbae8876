#include "weft/supervise/forked.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/os/file.h"
#include "base/text.h"

namespace weft::tools {

void die_with(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) raise(SIGKILL);
}

void release_inherited_descriptors() {
  for (const std::string& name : list_directory("/proc/self/fd").value_or(std::vector<std::string>())) {
    const int fd = parse_integer<int>(name).value_or(STDERR_FILENO);
    // All of our own are close-on-exec.
    if (fd == STDERR_FILENO || fcntl(fd, F_GETFD) != 0) continue;
    close(fd);
    if (fd > STDERR_FILENO) continue;
    if (const int nothing = open("/dev/null", O_RDWR); nothing >= 0 && nothing != fd) {
      dup2(nothing, fd);
      close(nothing);
    }
  }
}

}  // namespace weft::tools
