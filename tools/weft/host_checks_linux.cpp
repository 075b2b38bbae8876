#include "weft/host_checks.h"

#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "base/failure.h"
#include "base/text.h"
#include "client/process/child.h"
#include "weft/files.h"

namespace weft::tools {
namespace {

namespace fs = std::filesystem;

std::string first_line(const std::string& path) { return std::string(trim(read_file(path).value_or(""))); }

std::vector<fs::path> entries_of(const fs::path& directory) {
  std::error_code absent;
  std::vector<fs::path> entries{fs::directory_iterator(directory, absent), fs::directory_iterator()};
  std::sort(entries.begin(), entries.end());
  return entries;
}

rlimit limit_on(int resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0) fail_errno("getrlimit");
  return limit;
}

// Between two siblings, as ranks are: Yama lets a parent at its child even where it keeps those apart.
int try_cross_memory_attach() {
  char byte = 0;
  Child owner([](Line& line) {
    line.send(getpid());
    line.receive_text();
  });
  const auto pid = owner.line().receive<pid_t>();
  Child reader([&](Line& line) {
    const iovec both_sides{&byte, sizeof byte};
    line.send(process_vm_readv(pid, &both_sides, 1, &both_sides, 1, 0) < 0 ? errno : 0);
  });
  return reader.line().receive<int>();
}

void check_rdma_devices(Diagnosis& diagnosis) {
  const std::vector<fs::path> devices = entries_of("/sys/class/infiniband");
  if (devices.empty()) return diagnosis.fine("RDMA", "no device, so tcp carries traffic between hosts");

  for (const fs::path& device : devices) {
    for (const fs::path& port : entries_of(device / "ports")) {
      const std::string subject =
          fmt::format("RDMA {}/{}", device.filename().string(), port.filename().string());
      const std::string state = first_line(port / "state");
      if (state.ends_with(" ACTIVE")) {
        diagnosis.fine(subject,
                       fmt::format("{}, {}", first_line(port / "link_layer"), first_line(port / "rate")));
      } else {
        diagnosis.note(subject, "port state " + state,
                       "check the cable and, on InfiniBand, the subnet manager");
      }
    }
  }
  if (access("/dev/infiniband/rdma_cm", R_OK | W_OK) != 0) {
    diagnosis.problem("RDMA", fmt::format("/dev/infiniband/rdma_cm: {}", std::strerror(errno)),
                      "modprobe rdma_ucm; in a container, pass /dev/infiniband in");
  }
  if (const rlim_t lockable = limit_on(RLIMIT_MEMLOCK).rlim_cur; lockable != RLIM_INFINITY) {
    diagnosis.note("locked memory",
                   fmt::format("limited to {} KiB, which bounds what RDMA can register", lockable / 1024),
                   "ulimit -l unlimited, or memlock in /etc/security/limits.conf");
  }
}

void check_cross_memory_attach(Diagnosis& diagnosis) {
  const int error = try_cross_memory_attach();
  if (error == 0) return diagnosis.fine("cross-memory attach", "allowed");
  diagnosis.note("cross-memory attach",
                 fmt::format("{}, so large local transfers may be slower", std::strerror(error)),
                 "sysctl kernel.yama.ptrace_scope=0; in a container, allow process_vm_readv and _writev");
}

void check_limits(Diagnosis& diagnosis) {
  constexpr rlim_t kAmpleFiles = 4096;
  constexpr int kAmpleBacklog = 1024;

  const rlimit files = limit_on(RLIMIT_NOFILE);
  if (files.rlim_cur >= kAmpleFiles) {
    diagnosis.fine("open files", fmt::format("up to {}", files.rlim_cur));
  } else {
    diagnosis.note(
        "open files", fmt::format("up to {}, and each peer in use takes one or two", files.rlim_cur),
        files.rlim_max > files.rlim_cur ? fmt::format("for large jobs: ulimit -n {}", files.rlim_max)
                                        : "for large jobs, raise nofile in /etc/security/limits.conf");
  }

  const auto backlog = parse_integer<int>(first_line("/proc/sys/net/core/somaxconn"));
  if (backlog && *backlog < kAmpleBacklog) {
    diagnosis.note("listen backlog", fmt::format("{}, which slows many peers connecting at once", *backlog),
                   "sysctl net.core.somaxconn=4096");
  }
}

}  // namespace

void check_system(Diagnosis& diagnosis) {
  check_rdma_devices(diagnosis);
  check_cross_memory_attach(diagnosis);
  check_limits(diagnosis);
}

}  // namespace weft::tools
