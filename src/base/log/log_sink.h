#pragma once

#include <rdma/fi_ext.h>

#include <cstdint>

#include "base/log/log_site.h"

// Where log lines go: to the program's logger if it imported one, otherwise to FI_LOG_LOCATION. The
// library's own Log and the fi_log calls of plug-ins both end here.
namespace weft::log_sink {

bool enabled(const fi_provider& provider, fi_log_level level, fi_log_subsys subsystem);

// Like enabled(), but says yes at most once per FI_LOG_INTERVAL for each `next_time`.
bool ready(const fi_provider& provider, fi_log_level level, fi_log_subsys subsystem, uint64_t& next_time);

void write(const fi_provider& provider, fi_log_level level, const LogSite& site, const char* message);

// Callbacks that `logger` leaves null keep their built-in behaviour, so {} restores the built-in log.
void redirect(const fi_ops_log& logger);

}  // namespace weft::log_sink
