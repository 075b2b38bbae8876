#pragma once

#include <gtest/gtest.h>
#include <rdma/fi_ext.h>

#include <string>

namespace weft {

// While it lives, collects the library's warnings as lines of "provider: message".
class CapturedLog {
 public:
  CapturedLog() {
    text_.clear();
    EXPECT_EQ(fi_import_log(FI_VERSION(1, 18), 0, &logger_), 0);
  }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog() { EXPECT_EQ(fi_close(&logger_.fid), 0); }

  const std::string& text() const { return text_; }

 private:
  static int enabled(const fi_provider*, fi_log_level level, fi_log_subsys, uint64_t) {
    return level == FI_LOG_WARN;
  }
  static void log(const fi_provider* provider, fi_log_level, fi_log_subsys, const char*, int,
                  const char* message) {
    text_.append(provider->name).append(": ").append(message);
  }

  static inline std::string text_;
  fi_ops_log ops_{.enabled = enabled, .log = log};
  fid_logging logger_{.ops = &ops_};
};

}  // namespace weft
