# The tools, run as their users run them. Each suite has a network of its own, where every port is free.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(Python3 REQUIRED COMPONENTS Interpreter)

function(add_subject program)
  add_executable(${program} subjects/${program}.cpp)
  target_link_libraries(${program} PRIVATE weft_client fabric)
endfunction()

add_subject(stuck_program)
set(modules test_bench test_check test_check_layers test_classic test_doctor test_inspect test_usage job.test_monitor)
# A sanitized library cannot be preloaded into the system's programs.
if(NOT WEFT_SANITIZE)
  list(APPEND modules test_env job.test_report job.test_run job.test_supervision)
endif()
# An instruction budget belongs to one compiler and one architecture.
if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT WEFT_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subject(hot_path)
  list(APPEND modules test_hot_path)
endif()

foreach(module IN LISTS modules)
  string(REGEX REPLACE ".*test_" "" suite ${module})
  add_test(NAME tools.${suite}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/clients/in-own-network ${Python3_EXECUTABLE} -B -m unittest -v ${module}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(tools.${suite} PROPERTIES LABELS tools TIMEOUT 250 SKIP_RETURN_CODE 77
    ENVIRONMENT "WEFT_BUILD_DIR=${PROJECT_BINARY_DIR};SANITIZERS=${WEFT_SANITIZE}"
    # ThreadSanitizer would otherwise sleep for a second as each of some hundred processes exits.
    ENVIRONMENT_MODIFICATION "TSAN_OPTIONS=string_append: atexit_sleep_ms=0")
endforeach()
# tests/clients finds the MPIs, and builds mpi_work for each.
foreach(mpi openmpi openmpi5 mpich)
  if(TARGET mpi_work_${mpi})
    add_test(NAME tools.launch.${mpi}
      COMMAND ${PROJECT_SOURCE_DIR}/tests/clients/in-own-network ${PROJECT_SOURCE_DIR}/tests/clients/with-far-host
              ${Python3_EXECUTABLE} -B -m unittest -v job.test_launch job.test_two_hosts
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(tools.launch.${mpi} PROPERTIES LABELS "tools;clients" TIMEOUT 250 SKIP_RETURN_CODE 77
      RUN_SERIAL ON ENVIRONMENT "WEFT_BUILD_DIR=${PROJECT_BINARY_DIR};MPI=${mpi};MPIEXEC=${WEFT_${mpi}_LAUNCHER}")
  endif()
endforeach()
# Their processes poll, and crawl when they share cores with another test's.
set_tests_properties(tools.bench tools.classic tools.doctor PROPERTIES RUN_SERIAL ON)
if(TEST tools.supervision)
  set_tests_properties(tools.supervision PROPERTIES RUN_SERIAL ON)
endif()
