# Both programs say "skipped" where there is no NVIDIA GPU.
add_executable(bench_cuda_runtime runtime.c peer.c)
target_link_libraries(bench_cuda_runtime PRIVATE quoin_static)
target_include_directories(bench_cuda_runtime PRIVATE ../../src)

add_library(bench_cuda_kernels MODULE kernels.c)
target_link_libraries(bench_cuda_kernels PRIVATE quoin)

find_program(QUOIN_PYTHON python3)
set(commands COMMAND bench_cuda_runtime)
if(QUOIN_PYTHON)
  list(APPEND commands COMMAND ${QUOIN_PYTHON} "${CMAKE_CURRENT_SOURCE_DIR}/kernels.py"
       $<TARGET_FILE:bench_cuda_kernels>)
endif()
add_custom_target(bench_cuda ${commands} DEPENDS bench_cuda_kernels USES_TERMINAL)
