#include "base/log/log.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "unit/captured_log.h"
#include "unit/fresh_process.h"

namespace weft {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;

void say_everything() {
  Log("tcp").warn(FI_LOG_CQ, "one {}", 1);
  Log("tcp").info(FI_LOG_AV, "two");
  Log("shm").debug(FI_LOG_CQ, "three");
}

TEST(Log, IsSilentByDefault) { in_fresh_process({{"FI_LOG_LEVEL", ""}}, say_everything); }

TEST(Log, NamesProviderSubsystemFunctionAndLevel) {
  in_fresh_process({{"FI_LOG_LEVEL", "warn"}}, say_everything,
                   MatchesRegex("libfabric:[0-9]+:[0-9]+::tcp:cq:say_everything\\(\\):[0-9]+<warn> one 1\n"));
}

TEST(Log, FiltersByProvider) {
  in_fresh_process({{"FI_LOG_LEVEL", "debug"}, {"FI_LOG_PROV", "^tcp"}}, say_everything,
                   MatchesRegex("[^\n]*three\n"));
}

TEST(Log, FiltersBySubsystem) {
  in_fresh_process({{"FI_LOG_LEVEL", "debug"}, {"FI_LOG_SUBSYS", "mr, av"}}, say_everything,
                   MatchesRegex("[^\n]*two\n"));
}

TEST(Log, GoesToAFileOfItsOwnInADirectory) {
  in_fresh_process({{"FI_LOG_LEVEL", "warn"}, {"FI_LOG_LOCATION", testing::TempDir()}}, [] {
    say_everything();
    const std::string path = fmt::format("{}/ofi_{}.log", testing::TempDir(), getpid());
    std::string line;
    std::getline(std::ifstream(path), line);
    EXPECT_THAT(line, testing::EndsWith("one 1"));
    struct stat status {};
    EXPECT_EQ(stat(path.c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 0777, 0600U);
    unlink(path.c_str());
  });
}

TEST(Log, FallsBackToStderrAndKeepsErrno) {
  in_fresh_process(
      {{"FI_LOG_LEVEL", "warn"}, {"FI_LOG_LOCATION", "/dev/null/log"}},
      [] {
        errno = EXDEV;
        EXPECT_EQ(kCoreLog.refuse(FI_EINVAL, FI_LOG_CORE, "refused"), -FI_EINVAL);
        EXPECT_EQ(errno, EXDEV);
      },
      testing::AllOf(HasSubstr("cannot open /dev/null/log"), HasSubstr("refused")));
}

TEST(Log, AnImportedLoggerDecidesUntilItIsClosed) {
  in_fresh_process({{"FI_LOG_LEVEL", ""}}, [] {
    say_everything();
    {
      const CapturedLog log;
      say_everything();
      fi_log(nullptr, FI_LOG_WARN, FI_LOG_CORE, "f", 1, "%s %d\n", "from C", 2);
      EXPECT_EQ(log.text(), "tcp: one 1\ncore: from C 2\n");
    }
    say_everything();
    EXPECT_EQ(fi_log_enabled(nullptr, FI_LOG_WARN, FI_LOG_CORE), 0);
  });
}

TEST(Log, ReadyLimitsTheRate) {
  in_fresh_process({{"FI_LOG_LEVEL", "warn"}, {"FI_LOG_INTERVAL", "3600000"}}, [] {
    uint64_t next_time = 0;
    EXPECT_EQ(fi_log_ready(nullptr, FI_LOG_INFO, FI_LOG_CORE, &next_time), 0);
    EXPECT_EQ(fi_log_ready(nullptr, FI_LOG_WARN, FI_LOG_CORE, &next_time), 1);
    EXPECT_EQ(fi_log_ready(nullptr, FI_LOG_WARN, FI_LOG_CORE, &next_time), 0);
  });
}

TEST(Log, OpensOnlyOnceAtATime) {
  fid* logging = nullptr;
  fid* again = nullptr;
  ASSERT_EQ(fi_open(FI_VERSION(1, 18), "Logging", nullptr, 0, 0, &logging, nullptr), 0);
  EXPECT_EQ(fi_open(FI_VERSION(1, 18), "logging", nullptr, 0, 0, &again, nullptr), -FI_EALREADY);
  fid not_a_logger{.fclass = FI_CLASS_CQ};
  EXPECT_EQ(fi_import_fid(logging, &not_a_logger, 0), -FI_EINVAL);
  EXPECT_EQ(fi_close(logging), 0);
  EXPECT_EQ(fi_open(FI_VERSION(1, 18), "mr_cache", nullptr, 0, 0, &again, nullptr), -FI_ENOSYS);
}

}  // namespace
}  // namespace weft
