# weft_headers: <rdma/*.h> alone, for programs that choose their libfabric when they run.
add_library(weft_headers INTERFACE)
target_include_directories(weft_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)

# weft_base ... weft_api: one archive a layer, each linking the layer below, for tools and tests
# that reach inside.
set(external weft_fmt Boost::headers Threads::Threads ${WEFT_SYSTEM_LIBRARIES})
set(below weft_headers ${external})
set(objects "")
# Other people's headers, which would take a second in every file.
set(slow_headers <algorithm> <array> <atomic> <chrono> <deque> <functional> <list> <map> <memory> <mutex>
  <optional> <span> <string> <thread> <unordered_map> <vector> <boost/container/static_vector.hpp>
  <boost/intrusive/list.hpp> <boost/intrusive/set.hpp> <boost/smart_ptr/intrusive_ptr.hpp>
  <boost/smart_ptr/intrusive_ref_counter.hpp> <fmt/core.h>)
foreach(layer base transport engine runtime api)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  weft_drop_other_systems(sources)
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "/transport/verbs/|/exports/(entry_point|old_versions)\\.cpp$")
  endif()
  add_library(weft_${layer} STATIC ${sources})
  target_include_directories(weft_${layer} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(weft_${layer} PUBLIC WEFT_VERSION="${PROJECT_VERSION}")
  # Unless each function starts a cache line, a change anywhere moves the rate of small messages by up to 5%.
  target_compile_options(weft_${layer} PRIVATE -fno-semantic-interposition -fno-plt
    $<$<CONFIG:Release>:-falign-functions=64>)
  # The library that is tested and measured is the one that is installed, and each file must compile alone. Once
  # is enough for that, so builds for other systems stay quick.
  if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT CMAKE_TOOLCHAIN_FILE)
    set_target_properties(weft_${layer} PROPERTIES UNITY_BUILD OFF DISABLE_PRECOMPILE_HEADERS OFF)
    if(layer STREQUAL base)
      target_precompile_headers(weft_base PRIVATE ${slow_headers})
    else()
      target_precompile_headers(weft_${layer} REUSE_FROM weft_base)
    endif()
  endif()
  target_link_libraries(weft_${layer} PUBLIC ${below})
  list(APPEND objects $<TARGET_OBJECTS:weft_${layer}>)
  set(below weft_${layer})
endforeach()

# At -O2, GCC vectorises no loop whose length it does not know.
set_source_files_properties(engine/atomic/kernels.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>
  SKIP_PRECOMPILE_HEADERS ON)

target_include_directories(weft_base SYSTEM PRIVATE ${WEFT_RAPIDJSON_INCLUDE_DIR})

add_library(fabric SHARED ${objects})
add_library(Weft::fabric ALIAS fabric)
target_include_directories(fabric INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

if(WIN32)
  target_sources(fabric PRIVATE api/exports.def)
  target_link_libraries(fabric PRIVATE ${external})
  # The name that Microsoft's linker looks for. It reads this format too.
  set_target_properties(fabric PROPERTIES IMPORT_SUFFIX .lib LINKER_LANGUAGE CXX)
  return()
endif()

# It names symbol versions that only libfabric.so.1 defines, so it must stay an archive member of its own.
set_source_files_properties(api/exports/old_versions.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The plug-in has a copy of its own, and must not get this one with its neighbours.
set_source_files_properties(api/exports/entry_point.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The system calls in which no thread may be cancelled, as options for the linker.
file(STRINGS base/os/linker/uncancellable_linux.cpp shields REGEX "^WEFT_SHIELD")
list(TRANSFORM shields REPLACE "^[^,]+, ([a-z0-9_]+),.*$" "LINKER:--wrap=\\1")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS base/os/linker/uncancellable_linux.cpp)

# Links `target` as a guest in a C program: it exports what `version_script` lists, brings its own C++
# runtime, and stays mapped after dlclose because its background thread may still be running.
function(weft_link_as_guest target version_script)
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${version_script})
  target_link_libraries(${target} PRIVATE ${external})
  target_link_options(${target} PRIVATE ${shields}
    LINKER:--version-script=${version_script},--exclude-libs=ALL,--gc-sections,--as-needed
    LINKER:-z,nodelete,-z,relro,-z,now)
  if(NOT WEFT_SANITIZE)  # the sanitizers interpose on the shared C++ runtime
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
  endif()
endfunction()

set_target_properties(fabric PROPERTIES SOVERSION 1)
weft_link_as_guest(fabric ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)

include(Plugin)
