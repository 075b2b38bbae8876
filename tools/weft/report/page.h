// The report as a web page.
#pragma once

#include "weft/report/report.h"

namespace weft::tools {

// One file of HTML that loads nothing and runs no script, so that it can be mailed or kept as an artefact.
std::string render_page(const Report& report);

}  // namespace weft::tools
