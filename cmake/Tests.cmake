# Adding tests, from any folder. tests/runner makes their skipped cases show in ctest.

get_filename_component(quoin_tests_folder "${CMAKE_CURRENT_LIST_DIR}/../tests" ABSOLUTE)
set(quoin_runner_script "${quoin_tests_folder}/runner/runner.py")
set(quoin_skip_records "${PROJECT_BINARY_DIR}/Testing/skips")

# Code that only the tests run takes longer to optimise further than that would save.
set(QUOIN_TEST_OPTIMIZATION $<$<CONFIG:Release>:-O1>)
# A variable for tests that compile thousands of times. glibc would hand each compilation's memory
# back to the system, and fault it in again.
set(QUOIN_KEEP_FREED_MEMORY
    GLIBC_TUNABLES=glibc.malloc.trim_threshold=268435456:glibc.malloc.mmap_threshold=16777216)

if(QUOIN_BUILD_TESTS)
  enable_testing()
  # scripts/get-test-tools makes build/venv if the system's Python lacks NumPy or pip.
  find_program(QUOIN_PYTHON python3 HINTS "${PROJECT_SOURCE_DIR}/build/venv/bin" REQUIRED)
  file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/CTestCustom.cmake" @ONLY CONTENT [=[
set(CTEST_CUSTOM_PRE_TEST [["@CMAKE_COMMAND@" -E rm -rf "@quoin_skip_records@"]])
set(CTEST_CUSTOM_POST_TEST [["@QUOIN_PYTHON@" "@quoin_runner_script@" list "@quoin_skip_records@"]])
]=])
endif()

# quoin_test(<name> <area> <command>...) adds a test that uses the tests' own kernel cache, and
# that exits with 77 to say that it was skipped.
#
# A test that skips only some of its cases passes. Those cases show in the test <area>_skips, which
# ctest runs after any of the area's tests, as their fixture's cleanup.
function(quoin_test name area program)
  if(NOT QUOIN_BUILD_TESTS)
    return()
  endif()
  if(TARGET "${program}")
    set(program $<TARGET_FILE:${program}>)
  endif()
  set(runner "${QUOIN_PYTHON}" -S "${quoin_runner_script}")
  add_test(NAME ${name}
           COMMAND ${runner} run "${quoin_skip_records}" ${area} ${name} "${program}" ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${area} TIMEOUT 600 SKIP_RETURN_CODE 77
                       FIXTURES_REQUIRED ${area} ENVIRONMENT "QUOIN_CACHE_DIR=${QUOIN_TEST_CACHE}")

  get_property(areas GLOBAL PROPERTY quoin_test_areas)
  if(NOT area IN_LIST areas)
    set_property(GLOBAL APPEND PROPERTY quoin_test_areas ${area})
    add_test(NAME ${area}_skips COMMAND ${runner} area "${quoin_skip_records}" ${area})
    set_tests_properties(${area}_skips PROPERTIES LABELS ${area} SKIP_RETURN_CODE 77
                         FIXTURES_CLEANUP ${area})
  endif()
endfunction()

# quoin_python_test(<name> <area> <script>) adds a test that is written on tests/harness.py.
function(quoin_python_test name area script)
  quoin_test(${name} ${area} "${QUOIN_PYTHON}" -B "${script}" ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT "PYTHONPATH=${quoin_tests_folder}"
               "TEST_BUILD=${PROJECT_BINARY_DIR}" "TEST_CC=${CMAKE_C_COMPILER}")
endfunction()

# quoin_skipped_test(<name> <area> <reason>) stands for a test that cannot be built here.
function(quoin_skipped_test name area reason)
  quoin_test(${name} ${area} sh -c "echo \"skipped: $0\" && exit 77" "${reason}")
endfunction()
