# Real processes that die, stop, flood and lie, seen through the public API. The strangers borrow the
# layout of the wire from src/, but link nothing of it.
file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp fixture/*.cpp)
weft_add_gtest(fault_tests SOURCES ${sources} LIBRARIES weft_fixture fabric cuda_stand_in Boost::headers
  ${CMAKE_DL_LIBS} TIMEOUT 180)
target_include_directories(fault_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
string(COMPARE NOTEQUAL "${WEFT_SANITIZE}" "" sanitized)
target_compile_definitions(fault_tests PRIVATE SANITIZED=${sanitized} STAND_IN_DRIVER="$<TARGET_FILE:cuda_stand_in>")
set_target_properties(fault_tests PROPERTIES ENABLE_EXPORTS ON UNITY_BUILD ON)
# Its stand-ins would clash with the declarations of the C library.
set_source_files_properties(fixture/injection.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)

add_executable(unloader fixture/unloader.c)
target_link_libraries(unloader PRIVATE weft_headers ${CMAKE_DL_LIBS})
if(WEFT_SANITIZE)  # a sanitizer must find the C++ runtime when it starts
  target_link_libraries(unloader PRIVATE -Wl,--no-as-needed stdc++)
endif()
target_compile_definitions(unloader PUBLIC UNLOADER_MESSAGES=2000)
target_compile_definitions(fault_tests PRIVATE $<TARGET_PROPERTY:unloader,INTERFACE_COMPILE_DEFINITIONS>
  UNLOADER="$<TARGET_FILE:unloader>" LIBRARY="$<TARGET_FILE:fabric>"
  STOCK_LIBRARY="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libfabric.so.1")
add_dependencies(fault_tests unloader)

# With device buffers, the cases in which something ends or runs short in mid-transfer. DEVICE_BUFFERS=1 gives
# them to every test, which takes minutes.
if(NOT WEFT_SANITIZE)
  string(JOIN : on_device Death.InTheMiddleOfCopying* ClosingAContext.* Sessions.DeliverWhatAClosed* ClosedTcpPeer.*
    Shortage.OfOneAllocation*/shm Shortage.OfOneAllocation*/udp SessionShortage.*/tcp Flood.PastTheBudget*/tcp)
  add_test(NAME faults.cuda COMMAND fault_tests --gtest_filter=${on_device})
  set_tests_properties(faults.cuda PROPERTIES LABELS faults TIMEOUT 400 ENVIRONMENT DEVICE_BUFFERS=1)
endif()
