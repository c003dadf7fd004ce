quoin_add_tests(cuda)
quoin_test(long_cuda_nvrtc cuda $<TARGET_FILE:cuda_nvrtc> other-gpus CONFIGURATIONS long)

find_path(QUOIN_CUDA_INCLUDE_DIR cuda.h HINTS ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include)
if(QUOIN_CUDA_INCLUDE_DIR)
  target_include_directories(cuda_declarations SYSTEM PRIVATE ${QUOIN_CUDA_INCLUDE_DIR})
  target_compile_definitions(cuda_declarations PRIVATE QUOIN_HAS_CUDA_H)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_subdirectory(stand_in)
endif()
