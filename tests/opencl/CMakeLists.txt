if(NOT TARGET quoin_opencl)
  quoin_skipped_test(opencl_driver opencl "the OpenCL driver is not built")
  return()
endif()

# Linked directly, as on macOS. The way through the ICD loader is outside.py's to test.
foreach(name IN ITEMS driver wait_limit)
  add_executable(opencl_${name} test_${name}.c)
  target_include_directories(opencl_${name} SYSTEM PRIVATE ${OPENCL_ICD_INCLUDE_DIR})
  target_link_libraries(opencl_${name} PRIVATE quoin_opencl quoin_cmocka)
  quoin_test(opencl_${name} opencl opencl_${name})
endforeach()

if(TARGET quoin_metal_sim)
  quoin_test(opencl_two_devices opencl "${CMAKE_COMMAND}" -E env --unset=QUOIN_DEVICE
             QUOIN_METAL_LIBRARY=$<TARGET_FILE:quoin_metal_sim> $<TARGET_FILE:opencl_driver>)
endif()
