# A project that knows Weft only by a git URL.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES C)

include(FetchContent)
FetchContent_Declare(Weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG ${WEFT_COMMIT})
FetchContent_MakeAvailable(Weft)

add_executable(tagged tagged.c node.c)
target_link_libraries(tagged PRIVATE Weft::fabric)
