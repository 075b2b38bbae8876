# The report, `weft top` and `weft metrics`, on snapshots that are made up. tests/tools runs them on real jobs.
if(WEFT_SANITIZE MATCHES thread)  # they have one thread
  return()
endif()
weft_add_gtest(report_tests SOURCES monitor_test.cpp report_test.cpp LIBRARIES weft_job)
