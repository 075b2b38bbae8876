# The suite calls the public API only, and leaves it to the program to say which libfabric answers.
file(GLOB runner_sources CONFIGURE_DEPENDS *.cpp runner/*.cpp fixture/*.cpp)
weft_drop_other_systems(runner_sources)
add_library(weft_check_runner STATIC ${runner_sources})
target_link_libraries(weft_check_runner PUBLIC weft_client $<$<PLATFORM_ID:Windows>:shlwapi>)

file(GLOB scenario_sources CONFIGURE_DEPENDS scenarios/*/*.cpp)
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
