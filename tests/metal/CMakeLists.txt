add_subdirectory(sim)

quoin_python_test(metal_table metal "${CMAKE_CURRENT_SOURCE_DIR}/test_table.py")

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
foreach(name backend device gpus language mistakes)
  add_executable(metal_${name} test_${name}.c)
  target_link_libraries(metal_${name} PRIVATE metal_rig)
  quoin_test(metal_${name} metal metal_${name})
endforeach()
target_compile_definitions(metal_mistakes PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")

# Of these values, only the tiles are computed in another way by MSL 3.0, and only the loop that may
# miss its barrier by a GPU other than Apple's.
add_executable(metal_values test_values.c)
target_link_libraries(metal_values PRIVATE conformance_support)
set(on_simulator "QUOIN_METAL_SIM_BUILD=${PROJECT_BINARY_DIR}"
                 "${PROJECT_SOURCE_DIR}/scripts/with-metal-sim" $<TARGET_FILE:metal_values>)
quoin_test(metal_values metal "${CMAKE_COMMAND}" -E env QUOIN_METAL_SIM_PROFILE=macos15
           ${on_simulator})
quoin_test(metal_values_macos13 metal "${CMAKE_COMMAND}" -E env QUOIN_METAL_SIM_PROFILE=macos13
           ${on_simulator} "tiles_*")
quoin_test(metal_values_paravirtual metal "${CMAKE_COMMAND}" -E env
           QUOIN_METAL_SIM_PROFILE=paravirtual ${on_simulator} "a_loop_that_may_miss_*")

foreach(profile macos15 paravirtual)
  quoin_test(metal_control_${profile} metal "${CMAKE_COMMAND}" -E env
             "QUOIN_METAL_SIM_BUILD=${PROJECT_BINARY_DIR}" QUOIN_METAL_SIM_PROFILE=${profile}
             "${PROJECT_SOURCE_DIR}/scripts/with-metal-sim" $<TARGET_FILE:gpu_control>)
endforeach()

if(TARGET quoin_cli)
  # selftest_on(<name> <profile> <option>...)
  function(selftest_on name profile)
    quoin_test(${name} metal "${CMAKE_COMMAND}" -E env
               "QUOIN_METAL_SIM_BUILD=${PROJECT_BINARY_DIR}" QUOIN_METAL_SIM_PROFILE=${profile}
               "${PROJECT_SOURCE_DIR}/scripts/with-metal-sim" $<TARGET_FILE:quoin_cli> selftest
               ${ARGN})
  endfunction()
  # The other sections compile some forty kernels, so they are long tests.
  foreach(profile macos13 macos14 macos15 paravirtual paravirtual-simd)
    selftest_on(metal_selftest_${profile} ${profile} --only runtime,builtins,matrices,long
                --long 0.01)
  endforeach()
  foreach(profile macos13 macos15)
    selftest_on(long_metal_selftest_${profile} ${profile} --only miscompiles CONFIGURATIONS long)
  endforeach()
  selftest_on(long_metal_selftest_speed macos15 --only speed CONFIGURATIONS long)
  quoin_python_test(metal_selftest_report metal "${CMAKE_CURRENT_SOURCE_DIR}/test_selftest.py")

  # Any library that is not Metal will do.
  quoin_test(metal_wrong_library metal "${CMAKE_COMMAND}" -E env
             QUOIN_METAL_LIBRARY=$<TARGET_FILE:quoin> $<TARGET_FILE:quoin_cli> devices)
  set_tests_properties(metal_wrong_library PROPERTIES PASS_REGULAR_EXPRESSION "lacks objc_msgSend")
endif()

add_executable(metal_watchdog test_watchdog.c)
target_link_libraries(metal_watchdog PRIVATE metal_rig)
quoin_test(metal_watchdog metal metal_watchdog)
quoin_test(long_metal_watchdog metal metal_watchdog CONFIGURATIONS long)
set_property(TEST long_metal_watchdog APPEND PROPERTY ENVIRONMENT QUOIN_TEST_MILLISECONDS=5000)

# The division forms are Metal's alone, so the default tests run them on the simulator too.
quoin_test(metal_division metal "${CMAKE_COMMAND}" -E env
           "QUOIN_METAL_SIM_BUILD=${PROJECT_BINARY_DIR}" QUOIN_TEST_THOROUGH=1
           "${PROJECT_SOURCE_DIR}/scripts/with-metal-sim" $<TARGET_FILE:conformance_division>)
