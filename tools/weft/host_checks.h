// What weft doctor can learn about this host without opening a fabric.
#pragma once

#include <string>

#include "weft/diagnosis.h"

namespace weft::tools {

void check_settings(Diagnosis& diagnosis);
void check_interfaces(Diagnosis& diagnosis);
void check_rdma_devices(Diagnosis& diagnosis);
void check_cross_memory_attach(Diagnosis& diagnosis);
void check_limits(Diagnosis& diagnosis);

// Which libfabric `program` would load.
void check_program(Diagnosis& diagnosis, const std::string& program);

}  // namespace weft::tools
