# Rules that several folders share.

# quoin_install_client(<target> <folder>) installs a program or module so that it finds the shared
# library wherever the prefix is moved.
function(quoin_install_client target folder)
  if(NOT QUOIN_INSTALL)
    return()
  endif()
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}" OUTPUT_VARIABLE from)
  file(RELATIVE_PATH to_library "${from}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  if(APPLE)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "@loader_path/${to_library}")
  else()
    set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}")
  endif()
  install(TARGETS ${target} DESTINATION "${folder}")
endfunction()
