if(NOT TARGET quoin_opencl OR QUOIN_SANITIZE)
  quoin_skipped_test(images_against_pocl images
                     "it needs the OpenCL driver, and PoCL is not clean under sanitizers")
  return()
endif()

add_executable(images_against_pocl test_against_pocl.c trial.c)
add_dependencies(images_against_pocl quoin_opencl)
target_include_directories(images_against_pocl SYSTEM PRIVATE ${OPENCL_ICD_INCLUDE_DIR})
target_compile_definitions(images_against_pocl PRIVATE QUOIN_DRIVER="$<TARGET_FILE:quoin_opencl>")
target_link_libraries(images_against_pocl PRIVATE quoin_cmocka m ${CMAKE_DL_LIBS})
quoin_test(images_against_pocl images images_against_pocl)
set_property(TEST images_against_pocl APPEND PROPERTY ENVIRONMENT
             "POCL_CACHE_DIR=${QUOIN_TEST_CACHE}-pocl")
