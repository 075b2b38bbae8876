// The report for a terminal.
#pragma once

#include "weft/report/report.h"

namespace weft::tools {

// A job takes about 24 lines at most, however many ranks it has.
std::string summarise(const Report& report);

}  // namespace weft::tools
