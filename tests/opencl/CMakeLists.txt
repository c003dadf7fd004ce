if(NOT TARGET quoin_opencl)
  quoin_skipped_test(opencl_driver opencl "the OpenCL driver is not built")
  return()
endif()

# Each test_NAME.c is the test opencl_NAME. The other C files are shared by all of them.
file(GLOB tests CONFIGURE_DEPENDS test_*.c)
file(GLOB support CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM support ${tests})

# These use every device, with the simulated Metal's where it is built.
set(on_every_device opencl_devices opencl_failures opencl_image_calls opencl_maps
                    opencl_migration opencl_queues)
set(with_every_device "${CMAKE_COMMAND}" -E env --unset=QUOIN_DEVICE)
if(TARGET quoin_metal_sim)
  list(APPEND with_every_device QUOIN_METAL_LIBRARY=$<TARGET_FILE:quoin_metal_sim>)
endif()

# Linked directly, as on macOS. The way through the ICD loader is outside.py's to test.
add_library(opencl_support STATIC ${support})
target_include_directories(opencl_support SYSTEM PUBLIC ${OPENCL_ICD_INCLUDE_DIR})
target_link_libraries(opencl_support PUBLIC quoin_opencl quoin_cmocka Threads::Threads m
                                            ${CMAKE_DL_LIBS})
foreach(source IN LISTS tests)
  string(REGEX REPLACE ".*/test_(.*)\\.c$" "opencl_\\1" name "${source}")
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE opencl_support)
  if(name IN_LIST on_every_device)
    quoin_test(${name} opencl ${with_every_device} $<TARGET_FILE:${name}>)
  else()
    quoin_test(${name} opencl ${name})
  endif()
endforeach()

if(TARGET quoin_metal_sim)
  quoin_test(opencl_two_devices opencl ${with_every_device} $<TARGET_FILE:opencl_driver>)
endif()
