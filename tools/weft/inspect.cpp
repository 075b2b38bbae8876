#include "weft/inspect.h"

#include <poll.h>
#include <rdma/fi_errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/failure.h"
#include "base/text.h"
#include "runtime/inspection_socket.h"
#include "weft/files.h"

namespace weft::tools {
namespace {

// What /proc says about the inspected process.
class Target {
 public:
  explicit Target(pid_t pid) : pid_(pid) {
    const auto status = read_file(fmt::format("/proc/{}/status", pid));
    if (!status) fail(FI_ENOENT, "there is no process {}", pid);
    status_ = *status;
  }

  // In a container, a process knows itself by another number.
  [[nodiscard]] pid_t own_pid() const {
    const auto numbers = split(field("NSpid"), '\t');
    return numbers.empty() ? pid_ : parse_integer<pid_t>(numbers.back()).value_or(pid_);
  }

  [[nodiscard]] bool stopped() const { return upper_case(field("State")).starts_with('T'); }

  [[nodiscard]] std::string why_not_listening() const {
    struct stat theirs {};
    struct stat ours {};
    if (stat(fmt::format("/proc/{}/ns/net", pid_).c_str(), &theirs) == 0 &&
        stat("/proc/self/ns/net", &ours) == 0 && theirs.st_ino != ours.st_ino) {
      return fmt::format("is in another network namespace; try: nsenter -n -t {0} weft inspect {0}", pid_);
    }
    const auto maps = read_file(fmt::format("/proc/{}/maps", pid_));
    if (maps && maps->find("/libfabric.so") == std::string::npos &&
        maps->find("/libweft-fi.so") == std::string::npos) {
      return "has not loaded a libfabric";
    }
    return "has no Weft domain open: it has not got that far, or it runs another libfabric";
  }

 private:
  [[nodiscard]] std::string_view field(std::string_view name) const {
    for (const std::string_view line : split(status_, '\n')) {
      if (line.starts_with(name) && line.substr(name.size()).starts_with(':'))
        return trim(line.substr(name.size() + 1));
    }
    return {};
  }

  pid_t pid_;
  std::string status_;
};

InspectionSocket reach(pid_t pid, const Target& target) {
  try {
    return InspectionSocket::connect(target.own_pid());
  } catch (const Failure& failure) {
    if (failure.code() != FI_ECONNREFUSED) throw;
    fail(FI_ECONNREFUSED, "process {} {}", pid, target.why_not_listening());
  }
}

}  // namespace

int run_inspect(const InspectOptions& options) {
  const Target target(options.pid);
  const InspectionSocket socket = reach(options.pid, target);
  if (target.stopped()) {
    fail(FI_EBUSY,
         "process {} is stopped by a signal or a debugger, and can answer only once it is continued",
         options.pid);
  }

  const bool asked = socket.ask(options.json ? InspectionSocket::kWantJson : InspectionSocket::kWantText);
  pollfd answered{.fd = socket.descriptor(), .events = POLLIN};
  if (asked) poll(&answered, 1, static_cast<int>(options.time_limit * 1000));
  const auto letter = socket.receive(true);
  if (!letter) fail(FI_ETIMEDOUT, "process {} did not answer within {:g} s", options.pid, options.time_limit);
  if (letter->sender.pid != options.pid) {
    fail(FI_EACCES, "process {} answered in place of process {}", letter->sender.pid, options.pid);
  }
  if (letter->word == InspectionSocket::kRefused) {
    fail(FI_EACCES, "process {} answers only its own user, {}", options.pid, letter->sender.uid);
  }
  if (!letter->file)
    fail(FI_EIO, "process {} could not write a snapshot; FI_LOG_LEVEL=warn makes it say why", options.pid);
  lseek(letter->file.get(), 0, SEEK_SET);
  fmt::print("{}", read_rest(letter->file.get()));
  return EXIT_SUCCESS;
}

}  // namespace weft::tools
