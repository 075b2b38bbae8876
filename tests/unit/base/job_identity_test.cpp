#include "base/config/job_identity.h"

#include <gtest/gtest.h>

#include <map>

namespace weft::job_identity_test {
namespace {

using Variables = std::map<std::string, std::string>;

// As "launcher rank/ranks job".
std::string identity_from(Variables variables, Variables inherited = {}) {
  variables.merge(inherited);
  const JobIdentity identity = read_job_identity([&](const char* name) {
    const auto found = variables.find(name);
    return found != variables.end() ? found->second.c_str() : nullptr;
  });
  const auto show = [](std::optional<uint32_t> number) { return number ? std::to_string(*number) : "?"; };
  return identity.launcher + " " + show(identity.rank) + "/" + show(identity.ranks) + " " + identity.job;
}

Variables slurm_step() {
  return {
      {"SLURM_JOB_ID", "81"}, {"SLURM_STEP_ID", "2"}, {"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "2"}};
}

TEST(JobIdentity, ComesFromEachLauncher) {
  EXPECT_EQ(
      identity_from({{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "8"}, {"PMIX_NAMESPACE", "77"}}),
      "openmpi 3/8 77");
  EXPECT_EQ(identity_from({{"PMI_RANK", "3"}, {"PMI_SIZE", "8"}}), "hydra 3/8 ");
  EXPECT_EQ(identity_from({{"PMIX_RANK", "3"}, {"PMIX_NAMESPACE", "n@1"}}), "pmix 3/? n@1");
  EXPECT_EQ(identity_from(slurm_step()), "slurm 1/2 81.2");
  EXPECT_EQ(identity_from({{"PMI_RANK", "1"}}, slurm_step()), "slurm 1/2 81.2");
  EXPECT_EQ(identity_from({{"PMIX_RANK", "1"}, {"PMIX_NAMESPACE", "s"}}, slurm_step()), "pmix 1/2 s");
}

TEST(JobIdentity, IsNotThatOfTheStepInWhichALauncherRuns) {
  EXPECT_EQ(identity_from({{"OMPI_COMM_WORLD_RANK", "5"}, {"OMPI_COMM_WORLD_SIZE", "8"}}, slurm_step()),
            "openmpi 5/8 ");
  EXPECT_EQ(identity_from({{"PMI_RANK", "5"}, {"PMI_SIZE", "8"}, {"MPI_LOCALRANKID", "1"}}, slurm_step()),
            "hydra 5/8 ");
}

TEST(JobIdentity, IsEmptyOutsideAJob) {
  EXPECT_EQ(identity_from({}), " ?/? ");
  EXPECT_EQ(identity_from({{"SLURM_JOB_ID", "81"}, {"SLURM_PROCID", "0"}}), " ?/? ");
  EXPECT_EQ(identity_from({{"OMPI_COMM_WORLD_RANK", "-1"}}), " ?/? ");
}

}  // namespace
}  // namespace weft::job_identity_test
