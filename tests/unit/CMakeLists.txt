file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(WEFT_SANITIZE MATCHES thread)  # these have one thread, and only compute
  list(FILTER sources EXCLUDE REGEX "/engine/(buffer|codec|direct_read|endpoint|matching|matching_cost|messenger|schedule)_test")
  list(FILTER sources EXCLUDE REGEX "/transport/(frame_parser|guarded_link|resuming_link|udp_connection)_test")
endif()
if(WIN32)
  # These need rapidcheck,
  list(FILTER sources EXCLUDE REGEX "/(address|matching|frame_parser|ring|verbs_credits)_test")
  # and these fork, or test what only Linux has.
  list(FILTER sources EXCLUDE REGEX "/(address_journal|arithmetic|fork_delay|listener|log|matching_cost|nic|settings_file|shared_library|task)_test")
  list(FILTER sources EXCLUDE REGEX "/(cross_memory|peer_reads|shm_layout|shm_shortage|shm_sleep|sizes)_test")
  # Wine neither sends from a chosen address nor tells an unconnected socket of refusals.
  set(left_out FILTER "-UdpLinks.AWildcardPortAnswers*:UdpLinks.APeerThatVanishes*")
endif()
weft_add_gtest(unit_tests SOURCES ${sources} LIBRARIES weft_fixture weft_api ${left_out})
if(NOT WIN32)
  target_link_libraries(unit_tests PRIVATE rapidcheck)
  target_precompile_headers(unit_tests PRIVATE <rapidcheck/gtest.h>)
endif()
target_compile_definitions(unit_tests PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
