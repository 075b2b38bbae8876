# The suite calls the public API only, and leaves it to the program to say which libfabric answers.
add_library(weft_check_runner STATIC
  check.cpp scenario.cpp
  runner/agent.cpp runner/note_socket.cpp runner/console.cpp runner/interruption.cpp runner/report.cpp
  runner/selection.cpp runner/trial.cpp
  fixture/buffer.cpp fixture/completions.cpp fixture/domain.cpp fixture/expect.cpp fixture/group_node.cpp
  fixture/node.cpp fixture/reference_arithmetic.cpp fixture/side.cpp)
target_link_libraries(weft_check_runner PUBLIC weft_client)

file(GLOB scenario_sources CONFIGURE_DEPENDS scenarios/*.cpp)
add_library(weft_check_scenarios OBJECT ${scenario_sources})
target_link_libraries(weft_check_scenarios PRIVATE weft_check_runner)
weft_spare_from_ubsan(weft_check_scenarios)

foreach(target weft_check_runner weft_check_scenarios)
  # The suite takes far longer to build than to run, and it covers the deprecated calls too.
  target_compile_options(${target} PRIVATE -O0 -Wno-deprecated-declarations)
endforeach()

# Scenarios register themselves and nothing refers to them, so a linker would drop them from an archive.
add_library(weft_check INTERFACE)
target_link_libraries(weft_check INTERFACE weft_check_runner)
target_sources(weft_check INTERFACE $<TARGET_OBJECTS:weft_check_scenarios>)
