quoin_python_test(runner_reports runner "${CMAKE_CURRENT_SOURCE_DIR}/test_reports.py")
set_property(TEST runner_reports APPEND PROPERTY ENVIRONMENT
             "TEST_CMOCKA_INCLUDE_DIR=${CMOCKA_INCLUDE_DIR}" "TEST_CMOCKA_LIBRARY=${CMOCKA_LIBRARY}")
