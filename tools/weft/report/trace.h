// The report as a timeline.
#pragma once

#include "weft/report/report.h"

namespace weft::tools {

// JSON in the trace event format, which Perfetto opens: a track for each process, with its longest waits.
std::string render_trace(const Report& report);

}  // namespace weft::tools
