# All three programs say "skipped" where there is no NVIDIA GPU.
add_executable(bench_cuda_runtime runtime.c peer.c)
target_link_libraries(bench_cuda_runtime PRIVATE quoin_static)
target_include_directories(bench_cuda_runtime PRIVATE ../../src)

add_library(bench_cuda_kernels MODULE kernels.c matrices.c)
target_link_libraries(bench_cuda_kernels PRIVATE quoin)

find_program(QUOIN_PYTHON python3)
set(commands COMMAND bench_cuda_runtime)
if(QUOIN_PYTHON)
  foreach(script kernels.py matrices.py)
    list(APPEND commands COMMAND ${QUOIN_PYTHON} -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}"
         $<TARGET_FILE:bench_cuda_kernels>)
  endforeach()
endif()
add_custom_target(bench_cuda ${commands} DEPENDS bench_cuda_kernels USES_TERMINAL)
