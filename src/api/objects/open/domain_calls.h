#pragma once

#include "api/objects/domain/domain.h"

namespace weft {

extern const Domain::Calls domain_calls;

}  // namespace weft
