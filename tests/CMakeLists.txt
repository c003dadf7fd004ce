find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
add_library(quoin_cmocka INTERFACE)
target_include_directories(quoin_cmocka SYSTEM INTERFACE ${CMOCKA_INCLUDE_DIR})
target_include_directories(quoin_cmocka INTERFACE .)
target_compile_definitions(quoin_cmocka INTERFACE QUOIN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(quoin_cmocka INTERFACE ${CMOCKA_LIBRARY})

add_compile_options(${QUOIN_TEST_OPTIMIZATION})

# quoin_add_tests(<area>): each test_NAME.c and test_NAME.py of the folder becomes the test
# <area>_NAME. The folder's other C files form the library <area>_support, which they all link,
# with the fixture of conformance/fixture.h.
function(quoin_add_tests area)
  set(folder "${PROJECT_SOURCE_DIR}/tests/${area}")
  file(GLOB programs CONFIGURE_DEPENDS "${folder}/test_*.c")
  file(GLOB support CONFIGURE_DEPENDS "${folder}/*.c")
  list(FILTER support EXCLUDE REGEX "/test_[^/]*$")
  set(libraries quoin_internal quoin_cmocka)
  if(NOT area STREQUAL "conformance")
    list(PREPEND libraries conformance_support)
  endif()
  if(support)
    add_library(${area}_support STATIC ${support})
    target_link_libraries(${area}_support PUBLIC ${libraries})
    set(libraries ${area}_support)
  endif()
  foreach(program IN LISTS programs)
    get_filename_component(name "${program}" NAME_WE)
    string(REGEX REPLACE "^test" "${area}" name "${name}")
    add_executable(${name} "${program}")
    target_link_libraries(${name} PRIVATE ${libraries})
    quoin_test(${name} ${area} ${name})
  endforeach()

  file(GLOB scripts CONFIGURE_DEPENDS "${folder}/test_*.py")
  foreach(script IN LISTS scripts)
    get_filename_component(name "${script}" NAME_WE)
    string(REGEX REPLACE "^test" "${area}" name "${name}")
    quoin_python_test(${name} ${area} "${script}")
  endforeach()
endfunction()

# A folder with needs of its own has a CMakeLists.txt.
file(GLOB areas CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *)
foreach(area IN LISTS areas)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${area}/CMakeLists.txt")
    add_subdirectory(${area})
  else()
    quoin_add_tests(${area})
  endif()
endforeach()

set_property(TEST runtime_sweeps APPEND PROPERTY ENVIRONMENT ${QUOIN_KEEP_FREED_MEMORY}
             "QUOIN_CC=${CMAKE_CURRENT_SOURCE_DIR}/runtime/caching-cc")

quoin_test(long_runtime_operations runtime runtime_operations CONFIGURATIONS long)
set_property(TEST long_runtime_operations APPEND PROPERTY ENVIRONMENT QUOIN_TEST_THOROUGH=1)
