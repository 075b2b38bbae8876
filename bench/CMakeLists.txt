# The contenders of bench/compare, which sets WEFT_PEERS_PREFIX and builds them.
set(WEFT_PEERS_PREFIX "" CACHE PATH "Where UCX and the libfabric to compare with are installed")
if(EXISTS ${WEFT_PEERS_PREFIX}/lib/libucp.so AND WEFT_PEERS_PREFIX)
  add_executable(ucx_bench EXCLUDE_FROM_ALL ucx_bench.cpp)
  # After ours and the system's: the prefix holds other libraries' headers too.
  target_compile_options(ucx_bench PRIVATE -idirafter ${WEFT_PEERS_PREFIX}/include)
  target_link_libraries(ucx_bench PRIVATE weft_client fabric ${WEFT_PEERS_PREFIX}/lib/libucp.so)
  target_link_options(ucx_bench PRIVATE LINKER:--allow-shlib-undefined)
endif()
