# Cross-compiles for 64-bit Arm on Debian. Programs, the tests among them, run under qemu-user.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_CURRENT_LIST_DIR}/run-under-qemu)

# Filled by scripts/unpack-arm64-libraries.
cmake_path(SET arm64_libraries NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/arm64-libraries/usr)
list(APPEND CMAKE_PREFIX_PATH ${arm64_libraries})
set(CMAKE_CXX_STANDARD_INCLUDE_DIRECTORIES ${arm64_libraries}/include)
