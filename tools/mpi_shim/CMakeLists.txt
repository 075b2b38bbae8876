# What `weft run` preloads before the library, to work around faults of the MPIs; see docs/mpi.md. The library
# itself knows no client. This needs no MPI to build, and does nothing in a process that has none.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weft_mpi_shim MODULE ${sources})
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(weft_mpi_shim PROPERTIES OUTPUT_NAME weft-mpi LINK_DEPENDS ${version_script})
target_include_directories(weft_mpi_shim PRIVATE ..)
target_link_libraries(weft_mpi_shim PRIVATE weft_headers ${CMAKE_DL_LIBS})
target_link_options(weft_mpi_shim PRIVATE
  LINKER:--version-script=${version_script},--exclude-libs=ALL,--gc-sections,--as-needed,-z,relro,-z,now)
if(NOT WEFT_SANITIZE)
  target_link_options(weft_mpi_shim PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,defs)
endif()
