set(scenarios_4 tagged/sizes_expected tagged/order_unexpected tagged/flood_keeps_order tagged/both_ways_at_once
  rma/many_at_once atomic/tickets_are_unique promise/close_delivers_what_was_accepted
  promise/exit_delivers_what_was_accepted promise/death_fails_what_depends_on_the_peer)
set(scenarios_6 tagged/order_expected tagged/both_ways_at_once)

foreach(family 4 6)
  list(TRANSFORM scenarios_${family} PREPEND --filter=)
  add_test(NAME udp.bad_path.ipv${family}
    COMMAND ${PROJECT_SOURCE_DIR}/tests/clients/in-own-network ${CMAKE_CURRENT_SOURCE_DIR}/over-bad-path
      $<TARGET_FILE:weft> ${family} --strict --time-limit 120 ${scenarios_${family}})
  set_tests_properties(udp.bad_path.ipv${family} PROPERTIES LABELS udp TIMEOUT 300 SKIP_RETURN_CODE 77
    ENVIRONMENT_MODIFICATION "TSAN_OPTIONS=string_append: atexit_sleep_ms=0")
endforeach()
