cmake_minimum_required(VERSION 3.21)
project(quoin VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Write a kernel once, in C; run it on Metal, CUDA or CPU SIMD")

option(QUOIN_BUILD_TESTS "Build the tests (needs cmocka)" OFF)
option(QUOIN_WERROR "Treat warnings as errors" OFF)
set(QUOIN_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wvla -Wformat=2 -Wno-overlength-strings $<$<BOOL:${QUOIN_WERROR}>:-Werror>)
add_compile_definitions($<IF:$<PLATFORM_ID:Darwin>,_DARWIN_C_SOURCE,_GNU_SOURCE>)
if(QUOIN_SANITIZE)
  add_compile_options(-fsanitize=${QUOIN_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${QUOIN_SANITIZE})
endif()

find_package(Threads REQUIRED)
include(cmake/Embed.cmake)
add_subdirectory(src)

if(QUOIN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
