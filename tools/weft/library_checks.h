// What weft doctor can learn about the library: whether it loads, how it is set, and who gets it.
#pragma once

#include <string>

#include "weft/diagnosis.h"

namespace weft::tools {

// Returns whether the library offers any provider.
bool check_library(Diagnosis& diagnosis);

// Which libfabric `program` would load.
void check_program(Diagnosis& diagnosis, const std::string& program);

}  // namespace weft::tools
