# The Metal simulator. It needs no test framework, so scripts/with-metal-sim builds this folder
# alone. Where it cannot be built there is no target, and QUOIN_METAL_SIM_MISSING says why.
cmake_minimum_required(VERSION 3.21)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(quoin_metal_sim LANGUAGES C)
  find_package(Threads REQUIRED)
  include(../../../cmake/Embed.cmake)
  set(standalone ON)
endif()

find_program(QUOIN_METAL_SIM_CLANG NAMES clang clang-14 clang-15 clang-16 clang-17 clang-18
             DOC "The clang, 14 or later, with which the Metal simulator compiles kernels")
set(missing "")
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(missing "the Metal simulator runs on x86-64 Linux")
elseif(NOT QUOIN_METAL_SIM_CLANG)
  set(missing "the Metal simulator needs clang")
endif()
if(missing AND standalone)
  message(FATAL_ERROR "${missing}")
elseif(missing)
  set(QUOIN_METAL_SIM_MISSING "${missing}" PARENT_SCOPE)
  return()
endif()
execute_process(COMMAND "${QUOIN_METAL_SIM_CLANG}" -dumpversion OUTPUT_VARIABLE clang_version
                OUTPUT_STRIP_TRAILING_WHITESPACE)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(quoin_metal_sim SHARED ${sources})
set(headers kernel.h stdlib/types.clcpp stdlib/math.clcpp stdlib/groups.clcpp)
list(TRANSFORM headers PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
quoin_embed(quoin_metal_sim sim_header_files ${headers})
target_include_directories(quoin_metal_sim PRIVATE ../../../src)
target_compile_definitions(quoin_metal_sim PRIVATE _GNU_SOURCE
  SIM_CLANG="${QUOIN_METAL_SIM_CLANG}" SIM_CLANG_VERSION="${clang_version}"
  SIM_CACHE="${CMAKE_CURRENT_BINARY_DIR}/cache")
# Sanitizers cannot follow its fibers, and any program must be able to load it.
target_compile_options(quoin_metal_sim PRIVATE -O2 -fno-sanitize=all -fcf-protection=none)
target_link_options(quoin_metal_sim PRIVATE -fno-sanitize=all LINKER:-z,nodelete
                    LINKER:--no-as-needed)
target_link_libraries(quoin_metal_sim PRIVATE Threads::Threads m rt ${CMAKE_DL_LIBS})
set_target_properties(quoin_metal_sim PROPERTIES C_VISIBILITY_PRESET hidden)
