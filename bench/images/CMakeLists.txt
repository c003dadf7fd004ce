if(NOT TARGET quoin_opencl)
  add_custom_target(bench_images VERBATIM
                    COMMAND "${CMAKE_COMMAND}" -E echo "Images skipped: they need opencl-headers")
  return()
endif()

add_executable(images_bench main.c)
add_dependencies(images_bench quoin_opencl)
target_include_directories(images_bench PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_include_directories(images_bench SYSTEM PRIVATE ${OPENCL_ICD_INCLUDE_DIR})
target_link_libraries(images_bench PRIVATE m ${CMAKE_DL_LIBS})
target_compile_definitions(images_bench PRIVATE KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
                           QUOIN_DRIVER="$<TARGET_FILE:quoin_opencl>")
add_custom_target(bench_images USES_TERMINAL COMMAND images_bench)
