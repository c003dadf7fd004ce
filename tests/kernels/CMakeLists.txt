quoin_add_tests(kernels)

# Programs that were built with a release's quoin_kernels.h launch today's kernel files.
if(NOT QUOIN_SANITIZE)
  quoin_python_test(long_kernels_released kernels "${CMAKE_CURRENT_SOURCE_DIR}/released.py"
                    CONFIGURATIONS long)
endif()
