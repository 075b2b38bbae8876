#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace weft {

// Which process of which parallel job this is, as its launcher's variables say. What they leave open is
// empty.
struct JobIdentity {
  // "openmpi", "hydra", "pmix" or "slurm".
  std::string launcher;
  std::optional<uint32_t> rank;
  std::optional<uint32_t> ranks;
  // The same on all ranks and hosts.
  std::string job;

  // Whether a rank that does not answer may be yet to start. Under srun alone, one may be a client that tries
  // until its server is there.
  [[nodiscard]] bool ranks_may_start_late() const { return launcher == "slurm"; }
};

// `variable` returns null for one that is not set, as getenv() does.
JobIdentity read_job_identity(const std::function<const char*(const char*)>& variable);

// This process's, where FI_WEFT_JOB overrides the name of the job. Valid until the process ends.
const JobIdentity& job_identity();

}  // namespace weft
