// An explanation, written out.
#pragma once

#include <string>

#include "weft/why/explanation.h"

namespace weft::tools::why {

// At most a screen, however large the job.
std::string as_text(const Explanation& explanation);

// Leaves nothing out.
std::string as_json(const Explanation& explanation);

}  // namespace weft::tools::why
