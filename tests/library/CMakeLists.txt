# What only the shared objects can show: symbol versions, and plug-ins in both directions.

# add_test_plugin(DIRECTORY NAME MAJOR_VERSION)
function(add_test_plugin directory name version)
  set(target test_plugin_${directory}_${name})
  add_library(${target} MODULE test_plugin.c)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}-fi LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${directory})
  target_compile_definitions(${target} PRIVATE NAME="${name}" VERSION=${version})
  target_link_libraries(${target} PRIVATE fabric)
  add_dependencies(library_tests ${target})
endfunction()

weft_add_gtest(library_tests SOURCES newer_abi_test.cpp old_abi_test.cpp plugin_test.cpp stock_test.cpp
  LIBRARIES fabric ${CMAKE_DL_LIBS})
target_compile_definitions(library_tests PRIVATE PLUGINS="${CMAKE_CURRENT_BINARY_DIR}"
  WEFT_LIBRARY="$<TARGET_FILE:fabric>")
add_test_plugin(old acme 1)
add_test_plugin(old tcp 1)
add_test_plugin(new acme 2)
add_test_plugin(new ofi_rxm 1)

add_library(test_stock MODULE test_stock.c)
set_target_properties(test_stock PROPERTIES
  OUTPUT_NAME fabric SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stock)
target_link_libraries(test_stock PRIVATE weft_headers)
target_link_options(test_stock PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/test_stock.map,-z,relro,-z,now)
add_dependencies(library_tests test_stock)
set_target_properties(library_tests PROPERTIES
  BUILD_RPATH "${PROJECT_BINARY_DIR}/lib;${CMAKE_CURRENT_BINARY_DIR}/stock")

add_executable(late_receive late_receive.c loopback.c)
target_link_libraries(late_receive PRIVATE fabric)
# add_race_test(NAME SEED STYLE VERDICT)
function(add_race_test name seed style verdict)
  add_test(NAME library.shake.${name} COMMAND late_receive ${style})
  set_tests_properties(library.shake.${name} PROPERTIES
    ENVIRONMENT FI_WEFT_SHAKE=${seed} PASS_REGULAR_EXPRESSION "^${verdict}" LABELS library TIMEOUT 120)
endfunction()
add_race_test(race_hides 0 assumes "every round passed")
foreach(seed 1 2 3)
  add_race_test(race_shows.${seed} ${seed} assumes "round [0-9]+ took the wrong completion")
  add_race_test(correct_passes.${seed} ${seed} checks "every round passed")
endforeach()

# The sanitizers lose track of a cancelled thread's stack.
if(NOT WEFT_SANITIZE)
  add_executable(cancelled_thread cancelled_thread.c loopback.c)
  target_link_libraries(cancelled_thread PRIVATE fabric Threads::Threads)
  foreach(provider shm tcp)
    add_test(NAME library.cancelled_thread.${provider} COMMAND cancelled_thread ${provider})
    set_tests_properties(library.cancelled_thread.${provider} PROPERTIES LABELS library TIMEOUT 120)
  endforeach()
endif()

# What follows runs other people's binaries. They carry no sanitizer runtime and belong to the host's architecture.
if(WEFT_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()
set(clients ${PROJECT_SOURCE_DIR}/tests/clients)
set(tools ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# add_plugin_test(NAME FI_PROVIDER_PATH COMMAND...)
function(add_plugin_test name path)
  add_test(NAME library.${name} COMMAND ${clients}/in-own-network ${ARGN})
  set_tests_properties(library.${name} PROPERTIES
    ENVIRONMENT FI_PROVIDER_PATH=${path} LABELS library TIMEOUT 250 SKIP_RETURN_CODE 77 RUN_SERIAL ON)
endfunction()

# Where scripts/install-packages puts what it takes from conda-forge.
set(conda $ENV{XDG_CACHE_HOME}/weft $ENV{HOME}/.cache/weft)
list(TRANSFORM conda APPEND /mpich/lib OUTPUT_VARIABLE mpich_libraries)
list(TRANSFORM conda APPEND /impi/lib OUTPUT_VARIABLE impi_libraries)

find_program(WEFT_STOCK_FI_PINGPONG fi_pingpong PATHS /usr/bin NO_DEFAULT_PATH)
find_library(WEFT_STOCK_LIBFABRIC libfabric.so.1
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib64 NO_DEFAULT_PATH)
find_library(WEFT_CONDA_LIBFABRIC libfabric.so.1 PATHS ${mpich_libraries} NO_DEFAULT_PATH)
find_path(WEFT_IMPI_PLUGINS librxm-fi.so PATHS ${impi_libraries} NO_DEFAULT_PATH)

# add_host_tests(NAME LIBRARY): that libfabric, with libweft-fi.so as its provider.
function(add_host_tests name library)
  if(NOT library)
    message(NOTICE "The libfabric for library.${name} was not found, so it is left out; see docs/plugins.md")
    return()
  endif()
  set(plugin ${PROJECT_BINARY_DIR}/lib/plugin)
  add_plugin_test(${name}.scenarios ${plugin} ${tools}/weft check --library ${library} -p weft --strict
    --time-limit 120 --filter tagged/peek,connected/msg/vectors,rma/local_vectors,av/map_and_table)
  if(WEFT_STOCK_FI_PINGPONG)
    foreach(endpoint rdm msg)
      add_plugin_test(${name}.${endpoint} ${plugin} ${clients}/stock-pingpong
        ${WEFT_STOCK_FI_PINGPONG} ${library} -p weft -e ${endpoint} -c -I 10)
    endforeach()
  endif()
endfunction()

# add_stock_tests(NAME LIBRARY): that libfabric, behind Weft.
function(add_stock_tests name library)
  if(library)
    add_plugin_test(${name} "" ${CMAKE_CURRENT_SOURCE_DIR}/behind-weft ${tools} ${library})
  endif()
endfunction()

add_stock_tests(stock_behind ${WEFT_STOCK_LIBFABRIC})
add_stock_tests(conda_behind ${WEFT_CONDA_LIBFABRIC})
add_host_tests(stock_host ${WEFT_STOCK_LIBFABRIC})
add_host_tests(conda_host ${WEFT_CONDA_LIBFABRIC})

if(WEFT_IMPI_PLUGINS)
  add_plugin_test(vendor_plugins "" ${CMAKE_CURRENT_SOURCE_DIR}/vendor-plugins ${tools} ${WEFT_IMPI_PLUGINS})
else()
  message(NOTICE "Intel MPI's plug-ins were not found, so their test is left out; see docs/plugins.md")
endif()
