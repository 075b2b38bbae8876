#pragma once

#include <rdma/fabric.h>

#include <string>

namespace weft {

// An environment variable, as fi_getparams lists it.
struct Parameter {
  std::string variable;
  fi_param_type type;
  std::string help;
};

}  // namespace weft
