if(NOT TARGET quoin_python)
  quoin_skipped_test(python_package python "it needs Python 3.11 or later, with its headers")
  return()
elseif(QUOIN_SANITIZE)
  quoin_skipped_test(python_package python "the interpreter is not built with the sanitizer")
  return()
endif()

# package_test(<name> <file> <command prefix>...)
function(package_test name file)
  quoin_test(${name} python ${ARGN} "${QUOIN_PYTHON}" -B
             "${CMAKE_CURRENT_SOURCE_DIR}/test_${file}.py")
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT PYTHONDONTWRITEBYTECODE=1
               "PYTHONPATH=${quoin_tests_folder}:${PROJECT_BINARY_DIR}/python")
endfunction()

foreach(file arrays kernels ops process frameworks examples public)
  package_test(python_${file} ${file})
endforeach()

foreach(file arrays kernels ops process)
  if(TARGET quoin_metal_sim)
    package_test(python_metal_${file} ${file} "${CMAKE_COMMAND}" -E env
                 "QUOIN_METAL_SIM_BUILD=${PROJECT_BINARY_DIR}"
                 "${PROJECT_SOURCE_DIR}/scripts/with-metal-sim")
  else()
    quoin_skipped_test(python_metal_${file} python "the Metal simulator is not built")
  endif()
endforeach()
