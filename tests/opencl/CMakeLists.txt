if(NOT TARGET quoin_opencl)
  quoin_skipped_test(opencl_driver opencl "the OpenCL driver is not built")
  return()
endif()

# Each test_NAME.c is the test opencl_NAME. The other C files are shared by all of them.
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
file(GLOB support CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM support ${tests})

# Linked directly, as on macOS. The way through the ICD loader is outside.py's to test.
add_library(opencl_support STATIC ${support})
target_include_directories(opencl_support SYSTEM PUBLIC ${OPENCL_ICD_INCLUDE_DIR})
target_link_libraries(opencl_support PUBLIC quoin_opencl quoin_cmocka Threads::Threads m)
foreach(source IN LISTS tests)
  string(REGEX REPLACE ".*/test_(.*)\\.c$" "opencl_\\1" name "${source}")
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE opencl_support)
  quoin_test(${name} opencl ${name})
endforeach()

if(TARGET quoin_metal_sim)
  quoin_test(opencl_two_devices opencl "${CMAKE_COMMAND}" -E env --unset=QUOIN_DEVICE
             QUOIN_METAL_LIBRARY=$<TARGET_FILE:quoin_metal_sim> $<TARGET_FILE:opencl_driver>)
endif()
