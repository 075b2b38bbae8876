#include "input.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  weft::fuzz::run(weft::fuzz::Input(weft::bytes_at(data, size)));
  return 0;
}
