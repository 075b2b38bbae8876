#include "weft/inspect.h"

#include <poll.h>
#include <rdma/fi_errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/failure.h"
#include "base/os/net/inspection_socket.h"
#include "base/text.h"
#include "weft/files.h"

namespace weft::tools {
namespace {

// What /proc says about the inspected process.
class Target {
 public:
  // `id` may be that of a thread, which is what top and gdb often show.
  explicit Target(pid_t id)
      : status_(read_file(fmt::format("/proc/{}/status", id)).value_or("")),
        pid_(parse_integer<pid_t>(field("Tgid")).value_or(0)) {}

  // 0 if there is no such process.
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string_view program() const { return field("Name"); }

  // In a container, a process knows itself by another number.
  [[nodiscard]] pid_t own_pid() const {
    const auto numbers = split(field("NStgid"), '\t');
    return numbers.empty() ? pid_ : parse_integer<pid_t>(numbers.back()).value_or(pid_);
  }

  [[nodiscard]] bool stopped() const { return upper_case(field("State")).starts_with('T'); }

  [[nodiscard]] std::string why_not_listening() const {
    if (field("State").starts_with('Z')) return "has ended";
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
    return "has no Weft domain open: it is a launcher, has not got that far, runs another libfabric, or has "
           "FI_WEFT_INSPECT off";
  }

 private:
  [[nodiscard]] std::string_view field(std::string_view name) const {
    for (const std::string_view line : split(status_, '\n')) {
      if (line.starts_with(name) && line.substr(name.size()).starts_with(':'))
        return trim(line.substr(name.size() + 1));
    }
    return {};
  }

  std::string status_;
  pid_t pid_;
};

std::optional<InspectionSocket> try_to_reach(const Target& target) {
  try {
    return InspectionSocket::connect(target.own_pid());
  } catch (const Failure& failure) {
    if (failure.code() != FI_ECONNREFUSED) throw;
    return std::nullopt;
  }
}

// For someone who gave the wrong number, which is usually the launcher's.
std::string processes_on_weft() {
  constexpr size_t kMostNamed = 16;
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const Target other(parse_integer<pid_t>(entry.path().filename().native()).value_or(0));
    // Numbers repeat between containers.
    if (other.pid() == 0 || other.pid() != other.own_pid() || !try_to_reach(other)) continue;
    names.push_back(names.size() < kMostNamed ? fmt::format("{} ({})", other.pid(), other.program()) : "...");
  }
  return names.empty() ? "" : "\n  these are on Weft: " + join_distinct(names);
}

}  // namespace

int run_inspect(const InspectOptions& options) {
  const Target target(options.pid);
  const pid_t pid = target.pid();
  if (pid == 0) fail(FI_ENOENT, "there is no process {}{}", options.pid, processes_on_weft());
  const std::optional<InspectionSocket> socket = try_to_reach(target);
  if (!socket) fail(FI_ECONNREFUSED, "process {} {}{}", pid, target.why_not_listening(), processes_on_weft());
  if (target.stopped()) {
    fail(FI_EBUSY,
         "process {} is stopped by a signal or a debugger, and can answer only once it is continued", pid);
  }

  const bool asked = socket->ask(options.json ? InspectionSocket::kWantJson : InspectionSocket::kWantText);
  pollfd answered{.fd = socket->descriptor(), .events = POLLIN};
  if (asked) poll(&answered, 1, static_cast<int>(options.time_limit * 1000));
  const auto letter = socket->receive(true);
  if (!letter) fail(FI_ETIMEDOUT, "process {} did not answer within {:g} s", pid, options.time_limit);
  if (letter->sender.pid != pid) {
    fail(FI_EACCES, "process {} answered in place of process {}", letter->sender.pid, pid);
  }
  if (letter->word == InspectionSocket::kRefused) {
    fail(FI_EACCES, "process {} answers only its own user, {}", pid, letter->sender.uid);
  }
  if (!letter->file)
    fail(FI_EIO, "process {} could not write a snapshot; FI_LOG_LEVEL=warn makes it say why", pid);
  lseek(letter->file.get(), 0, SEEK_SET);
  fmt::print("{}", read_rest(letter->file.get()));
  return EXIT_SUCCESS;
}

}  // namespace weft::tools
