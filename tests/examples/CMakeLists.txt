if(CMAKE_CROSSCOMPILING)
  return()
endif()

function(add_example_test example provider)
  add_test(NAME examples.${example}.${provider}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/clients/in-own-network
            ${CMAKE_CURRENT_SOURCE_DIR}/run-example ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${example})
  set_tests_properties(examples.${example}.${provider} PROPERTIES
    LABELS examples TIMEOUT 120 SKIP_RETURN_CODE 77 ENVIRONMENT FI_PROVIDER=${provider})
endfunction()

foreach(provider weft tcp)
  foreach(example tagged rma echo)
    add_example_test(${example} ${provider})
  endforeach()
endforeach()
