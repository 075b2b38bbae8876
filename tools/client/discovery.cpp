#include "client/discovery.h"

#include <rdma/fi_ext.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

namespace weft::tools {
namespace {

// Takes over the library's log while it lives. The callbacks have no context argument and may come from
// the library's threads, so the state is static and locked.
class WarningCollector {
 public:
  // A library without the hook refuses; then there is no explanation to add.
  WarningCollector() : imported_(fi_import_log(newest_api(), 0, &logger_) == 0) {}
  WarningCollector(const WarningCollector&) = delete;
  WarningCollector& operator=(const WarningCollector&) = delete;
  ~WarningCollector() {
    if (imported_) fi_close(&logger_.fid);
  }

  static std::vector<std::string> take() {
    const std::lock_guard lock(mutex_);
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
    if (level == FI_LOG_WARN && std::find(lines_.begin(), lines_.end(), line) == lines_.end()) {
      lines_.push_back(std::move(line));
    }
  }

  static inline std::mutex mutex_;
  static inline std::vector<std::string> lines_;

  fi_ops_log callbacks_{.size = sizeof(fi_ops_log), .enabled = &wanted, .ready = &wanted_now, .log = &record};
  fid_logging logger_{.fid = {}, .ops = &callbacks_};
  bool imported_;
};

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

Discovery ask_for(uint32_t api, const fi_info* hints, const std::string& node, const std::string& service,
                  uint64_t flags) {
  Discovery found;
  fi_info* entries = nullptr;
  found.error = -fi_getinfo(api, or_null(node), or_null(service), flags, hints, &entries);
  found.entries.reset(found.error == 0 ? entries : nullptr);
  return found;
}

size_t length_of(const Discovery& found) {
  size_t length = 0;
  for (const fi_info* entry = found.entries.get(); entry != nullptr; entry = entry->next) ++length;
  return length;
}

}  // namespace

Info hints_for_provider(const std::string& provider) {
  Info hints = empty_info();
  hints->mode = hints->domain_attr->mode = ~uint64_t{0};
  hints->domain_attr->mr_mode = ~(FI_MR_BASIC | FI_MR_SCALABLE);
  hints->fabric_attr->prov_name = info_string(provider);
  return hints;
}

uint32_t newest_api() {
  return std::min<uint32_t>(fi_version(), FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION));
}

uint32_t plugin_api() { return std::min<uint32_t>(newest_api(), FI_VERSION(1, 18)); }

std::string Discovery::explanation() const {
  std::string text;
  for (const std::string& reason : reasons) text += "\n  " + reason;
  return text;
}

Discovery discover(const fi_info* hints, const std::string& node, const std::string& service,
                   uint64_t flags) {
  Discovery found = ask_for(newest_api(), hints, node, service, flags);
  if (found.entries) return found;
  const WarningCollector warnings;
  found = ask_for(plugin_api(), hints, node, service, flags);
  found.reasons = WarningCollector::take();
  return found;
}

Discovery discover_all(const fi_info* hints, const std::string& node, const std::string& service,
                       uint64_t flags) {
  Discovery found = discover(hints, node, service, flags);
  if (!found.entries) return found;
  Discovery older = ask_for(plugin_api(), hints, node, service, flags);
  return std::move(length_of(older) > length_of(found) ? older : found);
}

}  // namespace weft::tools
