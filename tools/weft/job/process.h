// What /proc says about a process of this host.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/config/job_identity.h"

namespace weft::tools {

class HostProcess {
 public:
  // `id` may be that of a thread, which is what top and gdb often show.
  explicit HostProcess(pid_t id);

  // 0 if there is no such process.
  [[nodiscard]] pid_t pid() const { return pid_; }
  // In a container, a process knows itself by another number.
  [[nodiscard]] pid_t own_pid() const;
  [[nodiscard]] pid_t parent() const;
  [[nodiscard]] bool descends_from(pid_t ancestor) const;
  // Empty for a process of another user.
  [[nodiscard]] std::optional<uint64_t> namespace_of(std::string_view kind) const;

  [[nodiscard]] std::string_view program() const { return field("Name"); }
  [[nodiscard]] bool stopped() const;
  // From the variables that it was started with, for a process that cannot answer.
  [[nodiscard]] JobIdentity identity() const;

  // Moves this tool into its network namespace, where its socket and its peers are, if the tool has the
  // right.
  void join_its_network() const;
  // Completes a sentence about a process that takes no questions.
  [[nodiscard]] std::string why_not_listening() const;

 private:
  [[nodiscard]] std::string_view field(std::string_view name) const;

  std::string status_;
  pid_t pid_;
};

}  // namespace weft::tools
