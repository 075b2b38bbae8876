// The tags are from snapshots of real jobs.
#include <gtest/gtest.h>

#include "weft/why/wording.h"
#include "why/made_up_job.h"

namespace weft::tools::why {
namespace {

constexpr uint64_t kMpichIgnores = 0xc0000000000000;
constexpr uint64_t kIntelIgnores = 0x6000000000000000;

std::string wait_of_first_rank(const MadeUpJob& job) {
  const Explanation explanation = job.explain();
  return fmt::format("{}: {}", explanation.graph.layout().mpi(),
                     Wording(explanation.graph).wait(explanation.graph[0].waits.at(0)));
}

std::string read_receive(const std::string& libraries, uint64_t tag, uint64_t ignore, uint32_t from = 3) {
  MadeUpJob job(4, libraries);
  job.receives(0, from, tag).ignore = ignore;
  return wait_of_first_rank(job);
}

TEST(TagLayout, OpenMpi) {
  const auto read = [](uint64_t tag, uint64_t ignore = 0x100000000) {
    return read_receive("libopen-pal.so.40", tag, ignore);
  };
  EXPECT_EQ(read(0xcfffffff4), "Open MPI: in MPI_Allreduce on communicator 3");
  EXPECT_EQ(read(0xffffffe0), "Open MPI: in a nonblocking collective on MPI_COMM_WORLD");
  EXPECT_EQ(read(0, 0x17fffffff), "Open MPI: to receive any tag from rank 3 on MPI_COMM_WORLD");
  EXPECT_EQ(read(0x200000007, 0), "Open MPI: in a synchronous send of tag 7 to rank 3 on MPI_COMM_WORLD");
}

TEST(TagLayout, OpenMpiWithTheSourceInTheTag) {
  EXPECT_EQ(read_receive("libmpi.so.40", 0xcffff0, 0x100000, kAnySource),
            "Open MPI: in MPI_Barrier on MPI_COMM_WORLD");
  MadeUpJob job(4);
  job.receives(0, kAnySource, 0xc00000007);
  EXPECT_EQ(wait_of_first_rank(job), "Open MPI: to receive tag 7 from any rank on communicator 3");
  job.has_sent(2, 1, 0x800000007);
  EXPECT_EQ(wait_of_first_rank(job), "Open MPI: to receive tag 7 from rank 3 on MPI_COMM_WORLD");
}

TEST(TagLayout, Mpich) {
  const auto read = [](uint64_t tag, uint64_t ignore = kMpichIgnores) {
    return read_receive("libmpi.so.12", tag, ignore);
  };
  EXPECT_EQ(read(0x8000000e), "MPICH: in MPI_Allreduce on MPI_COMM_WORLD");
  EXPECT_EQ(read(0x8000011f), "MPICH: in a nonblocking collective on MPI_COMM_WORLD");
  EXPECT_EQ(read(0x280000002), "MPICH: in the MPI_Bcast step of a collective on MPI_COMM_WORLD");
  EXPECT_EQ(read(0x1800000007), "MPICH: to receive tag 7 from rank 3 on communicator 3");
  EXPECT_EQ(read(0x8000000000007, 0), "MPICH: in a synchronous send of tag 7 to rank 3 on MPI_COMM_WORLD");
}

TEST(TagLayout, IntelMpiHasTheLibraryNameOfMpich) {
  EXPECT_EQ(read_receive("libmpi.so.12", 0x3000010000b, kIntelIgnores),
            "Intel MPI: in the MPI_Reduce step of a collective on MPI_COMM_WORLD");
  MadeUpJob job(4, "libmpi.so.12");
  job.sends(0, 2, 7);
  job.sends(2, 0, 0x20000000007);
  EXPECT_EQ(wait_of_first_rank(job), "Intel MPI: to send tag 7 (1 MiB) to rank 2 on MPI_COMM_WORLD");
}

TEST(TagLayout, AStaticMpiIsKnownByItsReceives) {
  EXPECT_EQ(read_receive("", 0x80000001, kMpichIgnores), "MPICH: in MPI_Barrier on MPI_COMM_WORLD");
}

TEST(TagLayout, TagsThatFitNoMpiStayRaw) {
  EXPECT_EQ(read_receive("libmpi.so.40", 0xfffffff4, 0), ": to receive tag 0xfffffff4 from rank 3");
}

}  // namespace
}  // namespace weft::tools::why
