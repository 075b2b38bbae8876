# What `weft why` makes of made-up snapshots. tests/clients/hung_jobs.py has it explain real jobs.
if(WEFT_SANITIZE MATCHES thread)  # they have one thread
  return()
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
weft_add_gtest(why_tests SOURCES ${sources} LIBRARIES weft_job)
