# Rules that several folders share.

# quoin_test(<name> <label> <command>...) adds a test that uses the tests' own kernel cache, and
# that exits with 77 to say that it was skipped.
function(quoin_test name label)
  if(QUOIN_BUILD_TESTS)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 600 SKIP_RETURN_CODE 77
                         ENVIRONMENT "QUOIN_CACHE_DIR=${QUOIN_TEST_CACHE}")
  endif()
endfunction()

# quoin_skipped_test(<name> <label> <reason>) stands for a test that cannot be built here.
function(quoin_skipped_test name label reason)
  quoin_test(${name} ${label} sh -c "echo \"skipped: $0\" && exit 77" "${reason}")
endfunction()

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
