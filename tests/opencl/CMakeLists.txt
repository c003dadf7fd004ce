if(NOT TARGET quoin_opencl)
  quoin_skipped_test(opencl_driver opencl "the OpenCL driver is not built")
  return()
endif()

# Linked directly, as on macOS. The way through the ICD loader is outside.py's to test.
add_executable(opencl_driver test_driver.c)
target_include_directories(opencl_driver SYSTEM PRIVATE ${OPENCL_ICD_INCLUDE_DIR})
target_link_libraries(opencl_driver PRIVATE quoin_opencl quoin_cmocka)
quoin_test(opencl_driver opencl opencl_driver)

if(TARGET quoin_metal_sim)
  quoin_test(opencl_two_devices opencl "${CMAKE_COMMAND}" -E env --unset=QUOIN_DEVICE
             QUOIN_METAL_LIBRARY=$<TARGET_FILE:quoin_metal_sim> $<TARGET_FILE:opencl_driver>)
endif()
