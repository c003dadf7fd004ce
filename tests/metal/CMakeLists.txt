add_subdirectory(sim)

quoin_python_test(long_metal_table metal "${CMAKE_CURRENT_SOURCE_DIR}/test_table.py"
                  CONFIGURATIONS long)

add_executable(metal_emitted test_emitted.c)
target_link_libraries(metal_emitted PRIVATE quoin_internal quoin_cmocka)
quoin_test(metal_emitted metal metal_emitted)

if(NOT TARGET quoin_metal_sim)
  quoin_skipped_test(metal_simulated metal "${QUOIN_METAL_SIM_MISSING}")
  return()
endif()

add_library(metal_rig STATIC rig.c)
target_compile_definitions(metal_rig PRIVATE SIMULATOR_PATH="$<TARGET_FILE:quoin_metal_sim>")
target_link_libraries(metal_rig PUBLIC quoin_internal quoin_cmocka quoin_metal_sim)
foreach(name backend device gpus language mistakes products)
  add_executable(metal_${name} test_${name}.c)
  target_link_libraries(metal_${name} PRIVATE metal_rig)
  quoin_test(metal_${name} metal metal_${name})
endforeach()
target_compile_definitions(metal_mistakes PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")

add_executable(metal_watchdog test_watchdog.c)
target_link_libraries(metal_watchdog PRIVATE metal_rig)
# The long test has every case, and so do the sanitizers.
if(QUOIN_SANITIZE)
  quoin_test(metal_watchdog metal metal_watchdog)
else()
  quoin_test(metal_watchdog metal metal_watchdog "a_*")
endif()
quoin_test(long_metal_watchdog metal metal_watchdog CONFIGURATIONS long)
set_property(TEST long_metal_watchdog APPEND PROPERTY ENVIRONMENT QUOIN_TEST_MILLISECONDS=5600)

# simulated_test(<name> <profile> <program> <argument>...)
function(simulated_test name profile program)
  quoin_test(${name} metal "${CMAKE_COMMAND}" -E env "QUOIN_METAL_SIM_BUILD=${PROJECT_BINARY_DIR}"
             QUOIN_METAL_SIM_PROFILE=${profile} "${PROJECT_SOURCE_DIR}/scripts/with-metal-sim"
             $<TARGET_FILE:${program}> ${ARGN})
endfunction()

# The division forms are Metal's alone, so the default tests run them on the simulator too.
simulated_test(metal_division macos15 conformance_division)
set_property(TEST metal_division APPEND PROPERTY ENVIRONMENT QUOIN_TEST_THOROUGH=1)

# Of these values, only the tiles are computed in another way by MSL 3.0, and only the loop that may
# miss its barrier by a GPU other than Apple's.
add_executable(metal_values test_values.c)
target_link_libraries(metal_values PRIVATE conformance_support)
simulated_test(metal_values macos15 metal_values)
simulated_test(metal_values_macos13 macos13 metal_values "tiles_*")
simulated_test(metal_values_paravirtual paravirtual metal_values "a_loop_that_may_miss_*")

# Only Metal has devices without sub-groups, and it has its own code for a float's minimum.
simulated_test(long_metal_work_groups paravirtual builtins_work_groups CONFIGURATIONS long)
simulated_test(metal_float_atomics macos15 builtins_float_atomics "*floats_*")

foreach(name examples faults shares steps)
  simulated_test(metal_matrix_${name} macos15 matrix_${name})
endforeach()
foreach(name launches uses windows)
  simulated_test(long_metal_matrix_${name} macos15 matrix_${name} CONFIGURATIONS long)
endforeach()

simulated_test(metal_misaligned macos15 conformance_misaligned)
simulated_test(metal_calls macos15 conformance_calls "a_fault_names_*")
foreach(profile macos15 paravirtual)
  simulated_test(long_metal_control_${profile} ${profile} gpu_control CONFIGURATIONS long)
  simulated_test(long_metal_calls_${profile} ${profile} conformance_calls CONFIGURATIONS long)
endforeach()

if(TARGET quoin_cli)
  set(brief quoin_cli selftest --only runtime,builtins,matrices,long --long 0.01)
  simulated_test(metal_selftest_macos15 macos15 ${brief})
  foreach(profile macos13 macos14 paravirtual paravirtual-simd)
    simulated_test(long_metal_selftest_brief_${profile} ${profile} ${brief} CONFIGURATIONS long)
  endforeach()
  # The other sections compile some forty kernels, or take seconds, so they are long tests.
  foreach(profile macos13 macos15)
    simulated_test(long_metal_selftest_${profile} ${profile} quoin_cli selftest --only miscompiles
                   CONFIGURATIONS long)
  endforeach()
  simulated_test(long_metal_selftest_speed macos15 quoin_cli selftest --only speed
                 CONFIGURATIONS long)
  simulated_test(long_metal_selftest_watchdog macos15 quoin_cli selftest --only long --long 1.5
                 CONFIGURATIONS long)
  set_property(TEST long_metal_selftest_watchdog APPEND
               PROPERTY ENVIRONMENT QUOIN_METAL_SIM_WATCHDOG_MS=300)
  quoin_python_test(metal_selftest_report metal "${CMAKE_CURRENT_SOURCE_DIR}/test_selftest.py")

  # Any library that is not Metal will do.
  quoin_test(metal_wrong_library metal "${CMAKE_COMMAND}" -E env
             QUOIN_METAL_LIBRARY=$<TARGET_FILE:quoin> $<TARGET_FILE:quoin_cli> devices)
  set_tests_properties(metal_wrong_library PROPERTIES PASS_REGULAR_EXPRESSION "lacks objc_msgSend")
endif()
