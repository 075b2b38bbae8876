include(GNUInstallDirs)

# The one fixture that opens objects and reads queues, for the tools and the tests alike. It links nothing
# of the library's own code.
add_library(weft_fixture STATIC client/domain.cpp client/queues.cpp)
target_include_directories(weft_fixture PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(weft_fixture PUBLIC weft_headers weft_fmt)

# What else the tools share. It calls libfabric without saying which: the classic tools link Weft's,
# and `weft` loads one when it runs.
file(GLOB_RECURSE client_sources CONFIGURE_DEPENDS client/*.cpp)
list(FILTER client_sources EXCLUDE REGEX "/(domain|queues|library[a-z_]*)\\.cpp$")
weft_drop_other_systems(client_sources)
add_library(weft_client STATIC ${client_sources})
target_link_libraries(weft_client PUBLIC weft_fixture weft_base)

foreach(tool fi_info fi_pingpong fi_strerror)
  add_executable(${tool} classic/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE weft_client weft_fixture fabric)
endforeach()

add_subdirectory(check)

file(GLOB weft_sources CONFIGURE_DEPENDS bench/*.cpp client/library*.cpp weft/doctor.cpp weft/host_checks*.cpp
  weft/library_checks.cpp weft/main.cpp weft/program_library*.cpp)
weft_drop_other_systems(weft_sources)
add_executable(weft ${weft_sources})
target_link_libraries(weft PRIVATE weft_check weft_client)
add_dependencies(weft fabric)

if(NOT WIN32)
  add_subdirectory(mpi_shim)
  add_dependencies(weft weft_mpi_shim)

  # Asking a job's processes and explaining their answers. It is a library for the sake of its unit tests.
  file(GLOB job_sources CONFIGURE_DEPENDS weft/files.cpp weft/job/*.cpp weft/monitor/*.cpp weft/report/*.cpp
    weft/why/*.cpp)
  add_library(weft_job STATIC ${job_sources})
  target_include_directories(weft_job PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(weft_job SYSTEM PRIVATE ${WEFT_RAPIDJSON_INCLUDE_DIR})
  target_link_libraries(weft_job PUBLIC weft_runtime)

  file(GLOB command_sources CONFIGURE_DEPENDS weft/env.cpp weft/inspect.cpp weft/run.cpp weft/launch/*.cpp
    weft/supervise/*.cpp)
  target_sources(weft PRIVATE ${command_sources})
  target_link_libraries(weft PRIVATE weft_job)
endif()

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE library_dir)
if(WIN32)  # a DLL lies with the programs
  set(library_dir .)
endif()
set_source_files_properties(client/library.cpp PROPERTIES
  COMPILE_DEFINITIONS WEFT_INSTALLED_LIBRARY_DIR="${library_dir}")

# Parsing a command line takes no time to run and, optimised or under UBSan, a long time to compile.
find_package(CLI11 REQUIRED)
target_link_libraries(weft PRIVATE CLI11::CLI11)
set_source_files_properties(weft/main.cpp PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=undefined")

