quoin_add_tests(kernels)

# The kernels take minutes to compile, so only `ctest -C long` runs them on each instruction set.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT APPLE)
  foreach(isa avx2 portable)
    quoin_test(long_kernels_${isa} kernels kernels_kernels CONFIGURATIONS long)
    set_property(TEST long_kernels_${isa} APPEND PROPERTY ENVIRONMENT QUOIN_DEVICE=cpu
                 QUOIN_CPU_ISA=${isa})
  endforeach()
endif()
