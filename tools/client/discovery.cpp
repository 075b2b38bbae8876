#include "client/discovery.h"

#include <rdma/fi_ext.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <string_view>
#include <utility>

namespace weft::tools {
namespace {

uint32_t api_version() {
  return std::min<uint32_t>(fi_version(), FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION));
}

// Takes over the library's log for the rest of the process. The callbacks have no context argument
// and may come from the library's threads, so the state is static and locked.
class WarningCollector {
 public:
  static void start() {
    static fi_ops_log callbacks{
        .size = sizeof(fi_ops_log), .enabled = &wanted, .ready = &wanted_now, .log = &record};
    static fid_logging logger{.fid = {}, .ops = &callbacks};
    // A library without the hook, or a second import, refuses; then there is no explanation to add.
    fi_import_log(api_version(), 0, &logger);
    const std::lock_guard lock(mutex_);
    collecting_ = true;
  }

  static std::vector<std::string> finish() {
    const std::lock_guard lock(mutex_);
    collecting_ = false;
    return std::exchange(lines_, {});
  }

 private:
  static int wanted(const fi_provider* /*provider*/, fi_log_level level, fi_log_subsys /*subsystem*/,
                    uint64_t /*flags*/) {
    return static_cast<int>(level == FI_LOG_WARN);
  }

  static int wanted_now(const fi_provider* provider, fi_log_level level, fi_log_subsys subsystem,
                        uint64_t flags, uint64_t* /*next_time*/) {
    return wanted(provider, level, subsystem, flags);
  }

  static void record(const fi_provider* provider, fi_log_level level, fi_log_subsys /*subsystem*/,
                     const char* /*function*/, int /*line*/, const char* message) {
    std::string_view text = message;
    while (text.ends_with('\n')) text.remove_suffix(1);
    const std::string_view source = provider->name;
    const bool names_itself = source == "core" || text.starts_with(source);
    std::string line = names_itself ? std::string(text) : fmt::format("{}: {}", source, text);

    const std::lock_guard lock(mutex_);
    if (collecting_ && level == FI_LOG_WARN &&
        std::find(lines_.begin(), lines_.end(), line) == lines_.end()) {
      lines_.push_back(std::move(line));
    }
  }

  static inline std::mutex mutex_;
  static inline bool collecting_ = false;
  static inline std::vector<std::string> lines_;
};

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

}  // namespace

std::string Discovery::explanation() const {
  std::string text;
  for (const std::string& reason : reasons) text += "\n  " + reason;
  return text;
}

Discovery discover(const fi_info* hints, const std::string& node, const std::string& service,
                   uint64_t flags) {
  Discovery found;
  const auto ask = [&] {
    fi_info* entries = nullptr;
    found.error = -fi_getinfo(api_version(), or_null(node), or_null(service), flags, hints, &entries);
    found.entries.reset(found.error == 0 ? entries : nullptr);
  };
  ask();
  // Only a failure is asked again with the log taken over, so that a run that goes on keeps the log
  // its user set up. Someone who set FI_LOG_LEVEL has just read the reasons.
  const char* level = std::getenv("FI_LOG_LEVEL");
  if (found.error != 0 && (level == nullptr || *level == '\0')) {
    WarningCollector::start();
    ask();
    found.reasons = WarningCollector::finish();
  }
  return found;
}

}  // namespace weft::tools
