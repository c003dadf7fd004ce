# Each fuzz_NAME.c becomes a program. With clang and
#   -DQUOIN_SANITIZE=fuzzer-no-link,address,undefined
# it is a libFuzzer target. In any build, its test replays the inputs in the folder NAME: seeds, and
# what once went wrong.
add_library(fuzz_support STATIC hollow.c programs.c scratch.c ../../cli/cli.c ../../cli/npy.c)
target_link_libraries(fuzz_support PUBLIC quoin_internal)
target_compile_definitions(fuzz_support PUBLIC QUOIN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

if(QUOIN_SANITIZE MATCHES "fuzzer")
  target_compile_definitions(fuzz_support PRIVATE QUOIN_HAS_LIBFUZZER)
endif()

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
if(NOT TARGET quoin_opencl)
  list(FILTER targets EXCLUDE REGEX "fuzz_binary")
endif()
if(NOT TARGET gpt2)
  list(FILTER targets EXCLUDE REGEX "fuzz_gpt2")
endif()
foreach(source IN LISTS targets)
  get_filename_component(name "${source}" NAME_WE)
  string(REGEX REPLACE "^fuzz_" "" folder "${name}")
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE fuzz_support)
  if(QUOIN_SANITIZE MATCHES "fuzzer")
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(${name} PRIVATE replay.c)
  endif()
  file(GLOB inputs CONFIGURE_DEPENDS ${folder}/*)
  quoin_test(${name} fuzz ${name} ${inputs})
endforeach()

if(TARGET fuzz_binary)
  target_sources(fuzz_binary PRIVATE ../../opencl/binary.c)
  target_include_directories(fuzz_binary SYSTEM PRIVATE ${OPENCL_ICD_INCLUDE_DIR})
endif()

if(TARGET fuzz_gpt2)
  target_sources(fuzz_gpt2 PRIVATE ../../examples/gpt2/files.c ../../examples/gpt2/tokenizer.c)
  target_link_libraries(fuzz_gpt2 PRIVATE PkgConfig::Jansson PkgConfig::PCRE2)
endif()
