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

weft_add_gtest(library_tests SOURCES old_abi_test.cpp plugin_test.cpp LIBRARIES fabric ${CMAKE_DL_LIBS})
target_compile_definitions(library_tests PRIVATE PLUGINS="${CMAKE_CURRENT_BINARY_DIR}")
add_test_plugin(old acme 1)
add_test_plugin(old tcp 1)
add_test_plugin(new acme 2)
add_test_plugin(new ofi_rxm 1)
