# Builds a release's examples as that release did, with its headers and its checks of their
# results, but on another shared library. test_releases.py sets:
#   RELEASE   the folder that holds the release's files
#   LIBRARY   the shared library, by the name that the release's programs ask for
cmake_minimum_required(VERSION 3.21)
project(release C)
set(CMAKE_C_STANDARD 11)
add_compile_definitions($<IF:$<PLATFORM_ID:Darwin>,_DARWIN_C_SOURCE,_GNU_SOURCE>)

add_library(quoin::quoin SHARED IMPORTED)
set_target_properties(quoin::quoin PROPERTIES IMPORTED_LOCATION "${LIBRARY}")
target_include_directories(quoin::quoin INTERFACE "${RELEASE}/include")
target_sources(quoin::quoin INTERFACE "${PROJECT_SOURCE_DIR}/check_library.c")
target_compile_definitions(quoin::quoin INTERFACE LIBRARY="${LIBRARY}")
target_link_libraries(quoin::quoin INTERFACE ${CMAKE_DL_LIBS})

set(QUOIN_BUILD_TESTS ON)
enable_testing()
function(quoin_test name label)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
function(quoin_skipped_test name label reason)
  quoin_test(${name} ${label} sh -c "echo \"skipped: $0\" && exit 77" "${reason}")
endfunction()

include("${RELEASE}/cmake/Embed.cmake")
add_subdirectory("${RELEASE}/examples" examples)
