# Each has one thread.
if(WEFT_SANITIZE MATCHES thread)
  return()
endif()

# fuzz_NAME is a libFuzzer program in the fuzz preset. In every other build it runs the files that it is
# given, which is how ctest replays the corpus.
if(NOT WEFT_FUZZ)
  add_library(fuzz_replay OBJECT replay.cpp)
endif()
add_custom_target(fuzzers)

function(weft_add_fuzzer name layer)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE weft_${layer})
  add_dependencies(fuzzers fuzz_${name})
  if(WEFT_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_compile_options(fuzz_${name} PRIVATE -O0)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_replay)
    file(GLOB corpus CONFIGURE_DEPENDS corpus/${name}/*)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name} ${corpus})
    set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 60)
  endif()
endfunction()

weft_add_fuzzer(address base)
weft_add_fuzzer(settings base)
weft_add_fuzzer(ring base)
weft_add_fuzzer(stream base)
weft_add_fuzzer(udp transport)
weft_add_fuzzer(frames engine)
weft_add_fuzzer(handshake engine)
