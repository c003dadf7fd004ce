# `bench` runs every benchmark that can run here. Each has a target of its own, bench_NAME.
add_custom_target(bench)

find_program(QUOIN_PYTHON python3)
set(bench_python "${CMAKE_COMMAND}" -E env
    "PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_SOURCE_DIR}/tests:${PROJECT_BINARY_DIR}/python:$ENV{PYTHONPATH}"
    "${QUOIN_PYTHON}" -B)
find_package(OpenCL QUIET)
find_package(PkgConfig QUIET)
if(PkgConfig_FOUND)
  pkg_check_modules(OpenBLAS QUIET IMPORTED_TARGET openblas)
endif()

if(OpenCL_FOUND AND OpenBLAS_FOUND)
  add_executable(cpu_bench cpu/main.c cpu/with_pocl.c cpu/with_quoin.c cpu/workloads.c)
  target_link_libraries(cpu_bench PRIVATE quoin OpenCL::OpenCL PkgConfig::OpenBLAS m)
  target_compile_definitions(cpu_bench PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
  target_include_directories(cpu_bench PRIVATE "${PROJECT_SOURCE_DIR}/kernels")
  # Timing cold compiles fills the caches, so they are kept apart from the user's.
  add_custom_target(bench_cpu USES_TERMINAL
                    COMMAND "${CMAKE_COMMAND}" -E env
                            "QUOIN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache/quoin"
                            "POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache/pocl"
                            $<TARGET_FILE:cpu_bench>
                    DEPENDS cpu_bench)
else()
  add_custom_target(bench_cpu VERBATIM
                    COMMAND "${CMAKE_COMMAND}" -E echo "CPU benchmark skipped: it needs"
                            "pocl-opencl-icd, ocl-icd-opencl-dev, libopenblas-dev and pkg-config")
endif()
add_dependencies(bench bench_cpu)

if(OpenBLAS_FOUND)
  add_executable(cpu_products_bench cpu_products.c)
  target_link_libraries(cpu_products_bench PRIVATE quoin PkgConfig::OpenBLAS m)
  target_compile_definitions(cpu_products_bench PRIVATE
                             EXAMPLE_FOLDER="${PROJECT_SOURCE_DIR}/examples/matrices")
  add_custom_target(bench_cpu_products USES_TERMINAL COMMAND cpu_products_bench)
else()
  add_custom_target(bench_cpu_products VERBATIM
                    COMMAND "${CMAKE_COMMAND}" -E echo "CPU products benchmark skipped: it needs"
                            "libopenblas-dev and pkg-config")
endif()
add_dependencies(bench bench_cpu_products)

add_subdirectory(ordinary)
add_dependencies(bench bench_ordinary)

add_subdirectory(images)
add_dependencies(bench bench_images)

add_executable(allocation_bench allocation.c)
target_link_libraries(allocation_bench PRIVATE quoin)
add_custom_target(bench_allocation USES_TERMINAL COMMAND allocation_bench)
add_dependencies(bench bench_allocation)

add_executable(cancel_bench cancel.c)
target_link_libraries(cancel_bench PRIVATE quoin)
add_custom_target(bench_cancel USES_TERMINAL COMMAND cancel_bench)
add_dependencies(bench bench_cancel)

add_executable(first_launch_bench first_launch.c)
target_link_libraries(first_launch_bench PRIVATE quoin)
target_include_directories(first_launch_bench PRIVATE "${PROJECT_SOURCE_DIR}/kernels")
target_compile_definitions(first_launch_bench PRIVATE
                           KERNEL_FOLDER="${PROJECT_SOURCE_DIR}/kernels"
                           CACHE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/cache/first_launch")
add_custom_target(bench_first_launch USES_TERMINAL COMMAND first_launch_bench)
add_dependencies(bench bench_first_launch)

add_executable(cold_start_bench cold_start.c)
target_link_libraries(cold_start_bench PRIVATE quoin m)
target_compile_definitions(cold_start_bench PRIVATE
                           KERNEL_FILE="${CMAKE_CURRENT_SOURCE_DIR}/cold_start.cl"
                           CACHE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/cache/cold_start")
add_custom_target(bench_cold_start USES_TERMINAL COMMAND cold_start_bench)
add_dependencies(bench bench_cold_start)

add_subdirectory(cuda)
add_dependencies(bench bench_cuda)

if(QUOIN_PYTHON AND TARGET gpt2_model)
  add_library(gpt2_bench MODULE gpt2.c)
  target_link_libraries(gpt2_bench PRIVATE gpt2_model)
  add_custom_target(bench_gpt2 USES_TERMINAL
                    COMMAND ${bench_python} "${CMAKE_CURRENT_SOURCE_DIR}/gpt2.py"
                            $<TARGET_FILE:gpt2_bench> --pictures "${CMAKE_CURRENT_BINARY_DIR}")
else()
  add_custom_target(bench_gpt2 VERBATIM
                    COMMAND "${CMAKE_COMMAND}" -E echo "GPT-2 benchmark skipped: it needs Python,"
                            "and the example's libraries")
endif()
add_dependencies(bench bench_gpt2)

if(QUOIN_PYTHON)
  add_custom_target(bench_scaling USES_TERMINAL
                    COMMAND "${QUOIN_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/scaling.py"
                            $<TARGET_FILE:quoin_cli>
                    DEPENDS quoin_cli)
  add_dependencies(bench bench_scaling)
endif()
