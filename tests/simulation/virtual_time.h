// The library's Clock, which here moves only when it is told to.
#pragma once

#include "base/event/poller.h"

namespace weft::simulation {

void pass_time(Clock::duration time);

}  // namespace weft::simulation
