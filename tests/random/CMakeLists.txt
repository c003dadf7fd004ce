quoin_add_tests(random)

# PoCL is not built with the sanitizers, which would report its leaks and races as ours.
find_package(OpenCL QUIET)
if(OpenCL_FOUND AND NOT QUOIN_SANITIZE)
  target_compile_definitions(random_support PRIVATE QUOIN_HAS_OPENCL)
  target_link_libraries(random_support PRIVATE OpenCL::OpenCL)
endif()
set(pocl_cache "POCL_CACHE_DIR=${QUOIN_TEST_CACHE}-pocl")
set_property(TEST random_kernels APPEND PROPERTY ENVIRONMENT "${pocl_cache}")

# `ctest -C long` adds the seeds that follow the usual ones. Nearly all of a seed's time goes to the
# C compiler, so each runs on just one of the CPU's instruction sets.
function(quoin_seeds_test name environment)
  quoin_test(long_seeds_${name} random ${ARGN} CONFIGURATIONS long)
  set_property(TEST long_seeds_${name} APPEND PROPERTY ENVIRONMENT ${environment} "${pocl_cache}")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT APPLE)
  set(avx2 QUOIN_DEVICE=cpu QUOIN_CPU_ISA=avx2)
  set(portable QUOIN_DEVICE=cpu QUOIN_CPU_ISA=portable)
  quoin_seeds_test(avx2 "${avx2};QUOIN_RANDOM_FIRST=5;QUOIN_RANDOM_COUNT=36" random_kernels)
  quoin_seeds_test(portable "${portable};QUOIN_RANDOM_FIRST=41;QUOIN_RANDOM_COUNT=32" random_kernels)
  quoin_seeds_test(calls_avx2 "${avx2};QUOIN_RANDOM_FIRST=2;QUOIN_RANDOM_COUNT=20" random_calls)
  foreach(isa avx2 portable)
    foreach(name builtins_integers builtins_math conformance_calls conformance_endless
                 conformance_language simd_division simd_paths simd_products)
      string(REGEX MATCH "^[a-z]+" area ${name})
      quoin_test(long_${name}_${isa} ${area} $<TARGET_FILE:${name}> CONFIGURATIONS long)
      set_property(TEST long_${name}_${isa} APPEND PROPERTY ENVIRONMENT ${${isa}})
    endforeach()
  endforeach()
  quoin_seeds_test(simd_avx2 "${avx2};QUOIN_TEST_SEEDS=7-34" $<TARGET_FILE:simd_random>)
  quoin_seeds_test(simd_portable "${portable};QUOIN_TEST_SEEDS=35-56" $<TARGET_FILE:simd_random>)
  quoin_seeds_test(scattered_avx2 "${avx2}" $<TARGET_FILE:simd_scattered>)
  quoin_seeds_test(scattered_portable "${portable}" $<TARGET_FILE:simd_scattered>)
endif()
if(TARGET quoin_metal_sim)
  set(simulator "QUOIN_METAL_SIM_BUILD=${PROJECT_BINARY_DIR}")
  quoin_seeds_test(metal "${simulator};QUOIN_RANDOM_FIRST=5;QUOIN_RANDOM_COUNT=68"
                   "${PROJECT_SOURCE_DIR}/scripts/with-metal-sim" $<TARGET_FILE:random_kernels>)
  quoin_seeds_test(calls_metal "${simulator};QUOIN_RANDOM_FIRST=22;QUOIN_RANDOM_COUNT=30"
                   "${PROJECT_SOURCE_DIR}/scripts/with-metal-sim" $<TARGET_FILE:random_calls>)
endif()
