# libweft-fi.so: the weft provider for a stock libfabric. It has a directory to itself, because
# FI_PROVIDER_PATH names directories and loads all that they hold.
add_library(weft_plugin MODULE ${PROJECT_SOURCE_DIR}/src/api/exports/entry_point.cpp)
set_target_properties(weft_plugin PROPERTIES
  OUTPUT_NAME weft-fi
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/plugin)
target_link_libraries(weft_plugin PRIVATE weft_api)
weft_link_as_guest(weft_plugin ${PROJECT_SOURCE_DIR}/src/api/exports/entry_point.map)
