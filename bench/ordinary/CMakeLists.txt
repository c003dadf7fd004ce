if(NOT OpenCL_FOUND OR NOT TARGET quoin_opencl)
  add_custom_target(bench_ordinary VERBATIM
                    COMMAND "${CMAKE_COMMAND}" -E echo "Ordinary kernels skipped: they need"
                            "pocl-opencl-icd and ocl-icd-opencl-dev")
  return()
endif()

file(GENERATE OUTPUT nvidia.icd CONTENT "libnvidia-opencl.so.1\n")
add_executable(ordinary_bench job.c main.c table.c worker.c workloads.c)
add_dependencies(ordinary_bench quoin_opencl)
target_link_libraries(ordinary_bench PRIVATE OpenCL::OpenCL m)
target_compile_definitions(ordinary_bench PRIVATE
                           KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/kernels"
                           CACHE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/cache"
                           NVIDIA_ICD="${CMAKE_CURRENT_BINARY_DIR}/nvidia.icd"
                           QUOIN_ICD="${PROJECT_BINARY_DIR}/opencl/vendors/quoin.icd")
add_custom_target(bench_ordinary USES_TERMINAL
                  COMMAND ordinary_bench gpu
                  COMMAND ordinary_bench cpu
                  COMMAND ordinary_bench cold)
