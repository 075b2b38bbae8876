// The log as plug-ins write to it, and as programs take it over with fi_import_log.

#include <rdma/fi_ext.h>

#include <algorithm>
#include <cstring>

#include "api/abi.h"
#include "api/boundary.h"
#include "api/catalogue/catalogue.h"
#include "api/exports/c_format.h"
#include "api/exports/export.h"
#include "base/log/log_sink.h"
#include "base/os/fork_delay.h"
#include "base/text.h"

namespace weft {
namespace {

const fi_provider& or_core(const fi_provider* provider) {
  static const fi_provider core{
      .version = kApiVersion, .fi_version = kApiVersion, .name = kCoreLog.provider()};
  return provider != nullptr ? *provider : core;
}

// A failure to log cannot itself be logged.
template <typename Body>
bool quietly(Body body) {
  try {
    return body();
  } catch (const std::exception&) {
    return false;
  }
}

ProcessMutex import_mutex;
const fid* current_import = nullptr;
bool logging_is_open = false;

int refuse_bind(fid*, fid*, uint64_t) { return -FI_ENOSYS; }
int refuse_control(fid*, int, void*) { return -FI_ENOSYS; }
int refuse_open_ops(fid*, const char*, uint64_t, void**, void*) { return -FI_ENOSYS; }

int close_import(fid* logger) {
  return guarded(kCoreLog, FI_LOG_CORE, [&] {
    const std::lock_guard lock(import_mutex);
    if (logger == current_import) {
      current_import = nullptr;
      log_sink::redirect({});
    }
    return 0;
  });
}

// Lent to the program's logger, so that fi_close on it restores the built-in log.
fi_ops import_ops{.size = sizeof(fi_ops),
                  .close = close_import,
                  .bind = refuse_bind,
                  .control = refuse_control,
                  .ops_open = refuse_open_ops};

int import_logger(fid* /*logging*/, fid* logger, uint64_t flags) {
  return guarded(kCoreLog, FI_LOG_CORE, [&] {
    if (flags != 0) fail(FI_EBADFLAGS, "importing a logger takes no flags");
    if (logger == nullptr || logger->fclass != FI_CLASS_LOG)
      fail(FI_EINVAL, "only a struct fid_logging can be imported into the log");
    const fi_ops_log* given = reinterpret_cast<fid_logging*>(logger)->ops;
    if (given == nullptr) fail(FI_EINVAL, "the logger to import has no ops");
    fi_ops_log callbacks{};
    std::memcpy(&callbacks, given, std::min(given->size, sizeof callbacks));

    const std::lock_guard lock(import_mutex);
    log_sink::redirect(callbacks);
    current_import = logger;
    logger->ops = &import_ops;
    return 0;
  });
}

int close_logging(fid* /*logging*/) {
  const std::lock_guard lock(import_mutex);
  logging_is_open = false;
  return 0;
}

fid* open_logging(void* context) {
  static fi_ops ops{.size = sizeof(fi_ops),
                    .close = close_logging,
                    .bind = import_logger,
                    .control = refuse_control,
                    .ops_open = refuse_open_ops};
  static fid logging{.fclass = FI_CLASS_LOG, .ops = &ops};
  const std::lock_guard lock(import_mutex);
  if (logging_is_open) fail(FI_EALREADY, "the logging object is already open");
  logging_is_open = true;
  logging.context = context;
  return &logging;
}

}  // namespace
}  // namespace weft

using namespace weft;

WEFT_EXPORT int fi_log_enabled(const fi_provider* prov, fi_log_level level, fi_log_subsys subsys) {
  return quietly([&] { return log_sink::enabled(or_core(prov), level, subsys); });
}

WEFT_EXPORT int fi_log_ready(const fi_provider* prov, fi_log_level level, fi_log_subsys subsys,
                             uint64_t* showtime) {
  return quietly(
      [&] { return showtime != nullptr && log_sink::ready(or_core(prov), level, subsys, *showtime); });
}

WEFT_EXPORT void fi_log(const fi_provider* prov, fi_log_level level, fi_log_subsys subsys, const char* func,
                        int line, const char* fmt, ...) {
  if (fmt == nullptr) return;
  va_list arguments;
  va_start(arguments, fmt);
  const CString message = c_format(fmt, arguments);
  va_end(arguments);
  if (message == nullptr) return;
  quietly([&] {
    log_sink::write(or_core(prov), level, {subsys, func != nullptr ? func : "", line}, message.get());
    return true;
  });
}

WEFT_EXPORT int fi_open(uint32_t version, const char* name, void* attr, size_t attr_len, uint64_t flags,
                        fid** fid, void* context) {
  return guarded(kCoreLog, FI_LOG_CORE, [&] {
    if (name == nullptr || fid == nullptr) fail(FI_EINVAL, "fi_open was given a null argument");
    if (!same_ignoring_case(name, "logging")) {
      // Open MPI lends its memory monitor this way, before it has asked for any provider.
      if (const StockLibrary* stock = load_providers())
        return stock->open(version, name, attr, attr_len, flags, fid, context);
      // Programs probe for "mr_cache" as a matter of course.
      kCoreLog.info(FI_LOG_CORE, "fi_open: there is no object called \"{}\"", name);
      return -FI_ENOSYS;
    }
    if (version > kNewestApiVersion)
      fail(FI_ENOSYS, "fi_open: the API version asked for is newer than this library");
    if (flags != 0) fail(FI_EBADFLAGS, "the logging object takes no flags");
    if (attr != nullptr) fail(FI_EINVAL, "the logging object takes no attributes");
    *fid = open_logging(context);
    return 0;
  });
}
