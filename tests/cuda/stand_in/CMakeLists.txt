# Stand-ins for NVIDIA's libraries, and the tests that run on them. They need no GPU.
foreach(name driver nvrtc builtins)
  add_library(cuda_stand_in_${name} SHARED ${name}.c)
  target_include_directories(cuda_stand_in_${name} PRIVATE
                             $<TARGET_PROPERTY:quoin_internal,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_options(cuda_stand_in_${name} PRIVATE -Wno-unused-parameter)
  target_link_libraries(cuda_stand_in_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(cuda_stand_in_${name} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
# Once a test has loaded it by path, Quoin finds it by this name.
set_target_properties(cuda_stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_compile_definitions(cuda_stand_in_nvrtc PRIVATE
                           BUILTINS_NAME="$<TARGET_SONAME_FILE_NAME:cuda_stand_in_builtins>")

foreach(name search guest foreign stalls dump products sweeps)
  add_executable(cuda_${name} test_${name}.c install.c loaded.c)
  target_compile_definitions(cuda_${name} PRIVATE
                             BUILD_FOLDER="${CMAKE_CURRENT_BINARY_DIR}"
                             DRIVER_PATH="$<TARGET_FILE:cuda_stand_in_driver>"
                             NVRTC_PATH="$<TARGET_FILE:cuda_stand_in_nvrtc>"
                             BUILTINS_PATH="$<TARGET_FILE:cuda_stand_in_builtins>")
  target_link_libraries(cuda_${name} PRIVATE conformance_support quoin_internal quoin_cmocka)
  add_dependencies(cuda_${name} cuda_stand_in_driver cuda_stand_in_nvrtc cuda_stand_in_builtins)
  quoin_test(cuda_${name} cuda cuda_${name})
endforeach()
