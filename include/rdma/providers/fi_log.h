/* Logging for providers, filtered by FI_LOG_LEVEL, FI_LOG_PROV and FI_LOG_SUBSYS. */

#ifndef FI_LOG_H
#define FI_LOG_H

#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

#ifdef __cplusplus
extern "C" {
#endif

enum fi_log_subsys {
  FI_LOG_CORE,
  FI_LOG_FABRIC,
  FI_LOG_DOMAIN,
  FI_LOG_EP_CTRL,
  FI_LOG_EP_DATA,
  FI_LOG_AV,
  FI_LOG_CQ,
  FI_LOG_EQ,
  FI_LOG_MR,
  FI_LOG_CNTR,
};

enum fi_log_level {
  FI_LOG_WARN,
  FI_LOG_TRACE,
  FI_LOG_INFO,
  FI_LOG_DEBUG,
};

int fi_log_enabled(const struct fi_provider* prov, enum fi_log_level level, enum fi_log_subsys subsys);

/* As fi_log_enabled, but also false until the time in *showtime, which it then advances. */
int fi_log_ready(const struct fi_provider* prov, enum fi_log_level level, enum fi_log_subsys subsys,
                 uint64_t* showtime);

void fi_log(const struct fi_provider* prov, enum fi_log_level level, enum fi_log_subsys subsys,
            const char* func, int line, const char* fmt, ...) FI_FORMAT_PRINTF(6, 7);

/* Logs when `wanted` holds. Logging never changes errno, so it may precede `return -errno`. */
#define FI_LOG_IF_(wanted, prov, level, subsystem, ...)                          \
  do {                                                                           \
    const int fi_saved_errno_ = errno;                                           \
    if (wanted) fi_log(prov, level, subsystem, __func__, __LINE__, __VA_ARGS__); \
    errno = fi_saved_errno_;                                                     \
  } while (0)

#define FI_LOG(prov, level, subsystem, ...) \
  FI_LOG_IF_(fi_log_enabled(prov, level, subsystem), prov, level, subsystem, __VA_ARGS__)

/* As FI_LOG, but each call site is rate-limited. */
#define FI_LOG_SPARSE(prov, level, subsystem, ...)                                                        \
  do {                                                                                                    \
    static uint64_t fi_showtime_;                                                                         \
    FI_LOG_IF_(fi_log_ready(prov, level, subsystem, &fi_showtime_), prov, level, subsystem, __VA_ARGS__); \
  } while (0)

#define FI_WARN(prov, subsystem, ...)        FI_LOG(prov, FI_LOG_WARN, subsystem, __VA_ARGS__)
#define FI_WARN_SPARSE(prov, subsystem, ...) FI_LOG_SPARSE(prov, FI_LOG_WARN, subsystem, __VA_ARGS__)
#define FI_TRACE(prov, subsystem, ...)       FI_LOG(prov, FI_LOG_TRACE, subsystem, __VA_ARGS__)
#define FI_INFO(prov, subsystem, ...)        FI_LOG(prov, FI_LOG_INFO, subsystem, __VA_ARGS__)

/* As FI_WARN, but each call site speaks once. */
#define FI_WARN_ONCE(prov, subsystem, ...)                                                       \
  do {                                                                                           \
    static int fi_warned_;                                                                       \
    FI_LOG_IF_(!fi_warned_ && (fi_warned_ = fi_log_enabled(prov, FI_LOG_WARN, subsystem)), prov, \
               FI_LOG_WARN, subsystem, __VA_ARGS__);                                             \
  } while (0)

/* These two cost nothing unless the provider is built with ENABLE_DEBUG. */
#if defined(ENABLE_DEBUG) && ENABLE_DEBUG
#define FI_DBG(prov, subsystem, ...)       FI_LOG(prov, FI_LOG_DEBUG, subsystem, __VA_ARGS__)
#define FI_DBG_TRACE(prov, subsystem, ...) FI_LOG(prov, FI_LOG_TRACE, subsystem, __VA_ARGS__)
#else
#define FI_DBG(prov, subsystem, ...)       ((void)0)
#define FI_DBG_TRACE(prov, subsystem, ...) ((void)0)
#endif

#ifdef __cplusplus
}
#endif

#endif /* FI_LOG_H */
