// What weft doctor can learn about this host without opening a fabric.
#pragma once

#include "weft/diagnosis.h"

namespace weft::tools {

void check_interfaces(Diagnosis& diagnosis);
void check_rdma_devices(Diagnosis& diagnosis);
void check_cross_memory_attach(Diagnosis& diagnosis);
void check_limits(Diagnosis& diagnosis);

}  // namespace weft::tools
