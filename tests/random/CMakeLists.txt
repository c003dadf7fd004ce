quoin_add_tests(random)

# PoCL is not built with the sanitizers, which would report its leaks and races as ours.
find_package(OpenCL QUIET)
if(OpenCL_FOUND AND NOT QUOIN_SANITIZE)
  target_compile_definitions(random_support PRIVATE QUOIN_HAS_OPENCL)
  target_link_libraries(random_support PRIVATE OpenCL::OpenCL)
endif()
set_property(TEST random_kernels APPEND PROPERTY ENVIRONMENT
             "POCL_CACHE_DIR=${QUOIN_TEST_CACHE}-pocl")
