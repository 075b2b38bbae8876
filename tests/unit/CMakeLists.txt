file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
weft_add_gtest(unit_tests SOURCES ${sources} LIBRARIES weft_fixture weft_api rapidcheck)
target_precompile_headers(unit_tests PRIVATE <rapidcheck/gtest.h>)
target_compile_definitions(unit_tests PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
