# Builds as part of Weft, or on its own against an installed one:
#
#   cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=/opt/weft && cmake --build build/examples
cmake_minimum_required(VERSION 3.16)
project(WeftExamples LANGUAGES C)

if(NOT TARGET Weft::fabric)
  find_package(Weft REQUIRED)
endif()

add_library(example_node STATIC node.c)
target_link_libraries(example_node PUBLIC Weft::fabric)

foreach(example tagged rma echo_server echo_client)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE example_node)
endforeach()
