# A sanitized library needs its sanitizer's runtime, and a cross build cannot run the proofs.
if(WEFT_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

set(check ${CMAKE_CURRENT_SOURCE_DIR}/check_abi.py)
add_test(NAME abi.headers COMMAND ${check} --headers ${PROJECT_SOURCE_DIR}/include)
add_test(NAME abi.library COMMAND ${check} --library ${PROJECT_BINARY_DIR}/lib/libfabric.so.1)
# Mercury's build finds the version by a pattern.
add_test(NAME abi.version_as_text COMMAND grep -cE "^#define FI_(MAJOR|MINOR|REVISION)_VERSION [0-9]+$"
  ${PROJECT_SOURCE_DIR}/include/rdma/fabric.h)
set_tests_properties(abi.version_as_text PROPERTIES LABELS abi PASS_REGULAR_EXPRESSION "^3")
set_tests_properties(abi.headers abi.library PROPERTIES LABELS abi TIMEOUT 300
  ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
