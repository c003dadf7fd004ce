find_path(OPENCL_ICD_INCLUDE_DIR CL/cl_icd.h)
if(NOT OPENCL_ICD_INCLUDE_DIR)
  message(STATUS "The OpenCL driver is skipped: the Khronos headers (CL/cl_icd.h) are absent")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(quoin_opencl SHARED ${sources})
target_include_directories(quoin_opencl SYSTEM PRIVATE ${OPENCL_ICD_INCLUDE_DIR})
target_link_libraries(quoin_opencl PRIVATE quoin Threads::Threads)
set_target_properties(quoin_opencl PROPERTIES OUTPUT_NAME quoin-opencl C_VISIBILITY_PRESET hidden)
if(NOT APPLE)
  # The loader exports the same names; the dispatch table must hold ours.
  target_link_options(quoin_opencl PRIVATE -Wl,-Bsymbolic-functions)
  # Its devices stay open, so their threads outlive any dlclose.
  target_link_options(quoin_opencl PRIVATE -Wl,-z,nodelete)
endif()

# OCL_ICD_VENDORS=<build>/opencl/vendors selects the driver that is not installed.
file(GENERATE OUTPUT vendors/quoin.icd CONTENT "$<TARGET_FILE:quoin_opencl>\n")

quoin_install_client(quoin_opencl ${CMAKE_INSTALL_LIBDIR})
if(QUOIN_INSTALL)
  install(CODE "
    set(library \"${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:quoin_opencl>\")
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    cmake_path(ABSOLUTE_PATH library BASE_DIRECTORY \"\${prefix}\")
    file(WRITE \"${CMAKE_CURRENT_BINARY_DIR}/installed/quoin.icd\" \"\${library}\\n\")")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/installed/quoin.icd" DESTINATION etc/OpenCL/vendors)
endif()
