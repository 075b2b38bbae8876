#include "weft/job/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "base/text.h"
#include "weft/files.h"

namespace weft::tools {

HostProcess::HostProcess(pid_t id)
    : status_(read_file(fmt::format("/proc/{}/status", id)).value_or("")),
      pid_(parse_integer<pid_t>(field("Tgid")).value_or(0)) {}

pid_t HostProcess::own_pid() const {
  const auto numbers = split(field("NStgid"), '\t');
  return numbers.empty() ? pid_ : parse_integer<pid_t>(numbers.back()).value_or(pid_);
}

pid_t HostProcess::parent() const { return parse_integer<pid_t>(field("PPid")).value_or(0); }

bool HostProcess::descends_from(pid_t ancestor) const {
  pid_t next = parent();
  while (next != 0 && next != ancestor) next = HostProcess(next).parent();
  return next != 0;
}

std::optional<uint64_t> HostProcess::namespace_of(std::string_view kind) const {
  struct stat facts {};
  if (stat(fmt::format("/proc/{}/ns/{}", pid_, kind).c_str(), &facts) != 0) return std::nullopt;
  return facts.st_ino;
}

bool HostProcess::stopped() const { return upper_case(field("State")).starts_with('T'); }

JobIdentity HostProcess::identity() const {
  const std::string environment = read_file(fmt::format("/proc/{}/environ", pid_)).value_or("");
  std::map<std::string, std::string, std::less<>> variables;
  for (const std::string_view entry : split(environment, '\0')) {
    if (const size_t equals = entry.find('='); equals != std::string_view::npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  variables.erase("PMI_FD");  // It names a descriptor of that process.
  JobIdentity identity = read_job_identity([&](const char* name) {
    const auto found = variables.find(name);
    return found != variables.end() ? found->second.c_str() : nullptr;
  });
  if (const std::string& named = variables["FI_WEFT_JOB"]; !named.empty()) identity.job = named;
  return identity;
}

void HostProcess::join_its_network() const {
  if (namespace_of("net") == HostProcess(getpid()).namespace_of("net")) return;
  const int network = open(fmt::format("/proc/{}/ns/net", pid_).c_str(), O_RDONLY | O_CLOEXEC);
  if (network < 0) return;
  setns(network, CLONE_NEWNET);
  close(network);
}

std::string HostProcess::why_not_listening() const {
  if (field("State").starts_with('Z')) return "has ended";
  const auto network = namespace_of("net");
  if (!network) return "belongs to another user";
  if (network != HostProcess(getpid()).namespace_of("net"))
    return "is in another network namespace; ask from inside it, or as root";
  const auto maps = read_file(fmt::format("/proc/{}/maps", pid_));
  if (maps && maps->find("/libfabric.so") == std::string::npos &&
      maps->find("/libweft-fi.so") == std::string::npos) {
    return "has not loaded a libfabric";
  }
  return "has no Weft domain open: it is a launcher, has not got that far, runs another libfabric, or has "
         "FI_WEFT_INSPECT off";
}

std::string_view HostProcess::field(std::string_view name) const {
  for (const std::string_view line : split(status_, '\n')) {
    if (line.starts_with(name) && line.substr(name.size()).starts_with(':'))
      return trim(line.substr(name.size() + 1));
  }
  return {};
}

}  // namespace weft::tools
