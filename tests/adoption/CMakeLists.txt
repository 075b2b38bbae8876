if(WEFT_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

foreach(check installable find_package pkg_config debian_package fetch_content manuals completion)
  add_test(NAME adoption.${check} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/adopt ${check} ${PROJECT_BINARY_DIR})
  set_tests_properties(adoption.${check} PROPERTIES LABELS adoption TIMEOUT 900 SKIP_RETURN_CODE 77
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")
endforeach()
# This one compiles the whole library again, as unity files and without optimisation.
set_tests_properties(adoption.fetch_content PROPERTIES PROCESSORS 2)
