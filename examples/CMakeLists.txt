foreach(name saxpy pipeline recovery)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE quoin::quoin)
  quoin_test(example_${name} examples ${name})
endforeach()

add_executable(with_cublas cublas.c)
target_link_libraries(with_cublas PRIVATE quoin::quoin ${CMAKE_DL_LIBS})
quoin_test(example_cublas examples with_cublas)

add_executable(galaxies galaxies/main.c galaxies/png.c galaxies/sky.c)
quoin_embed(galaxies galaxies_files "${CMAKE_CURRENT_SOURCE_DIR}/galaxies/galaxies.cl")
target_link_libraries(galaxies PRIVATE quoin::quoin m)
quoin_test(example_galaxies examples galaxies --small)

if(NOT CMAKE_CROSSCOMPILING)
  find_package(MPI QUIET COMPONENTS C)
  find_package(PkgConfig QUIET)
endif()

if(PkgConfig_FOUND)
  pkg_check_modules(Jansson QUIET IMPORTED_TARGET GLOBAL jansson>=2.14)
  pkg_check_modules(PCRE2 QUIET IMPORTED_TARGET GLOBAL libpcre2-8)
endif()
if(Jansson_FOUND AND PCRE2_FOUND)
  # The benchmark runs the model too.
  add_library(gpt2_model STATIC gpt2/files.c gpt2/model.c gpt2/system.c)
  quoin_embed(gpt2_model gpt2_files "${CMAKE_CURRENT_SOURCE_DIR}/gpt2/gpt2.cl")
  set_target_properties(gpt2_model PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(gpt2_model PUBLIC quoin::quoin PkgConfig::Jansson)
  add_executable(gpt2 gpt2/main.c gpt2/tokenizer.c)
  target_link_libraries(gpt2 PRIVATE gpt2_model PkgConfig::PCRE2 m)
endif()

if(MPI_C_FOUND AND MPIEXEC_EXECUTABLE)
  add_executable(mpi_stencil mpi_stencil.c)
  target_link_libraries(mpi_stencil PRIVATE quoin::quoin MPI::MPI_C m)
  # Open MPI's settings allow a container's root user and more ranks than cores, and keep the
  # ranks to shared memory.
  quoin_test(example_mpi_stencil examples "${CMAKE_COMMAND}" -E env OMPI_ALLOW_RUN_AS_ROOT=1
             OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
             PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_btl=^tcp
             "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:mpi_stencil>)
else()
  quoin_skipped_test(example_mpi_stencil examples "MPI is not installed")
endif()

if(QUOIN_BUILD_TESTS)
  set_tests_properties(example_saxpy PROPERTIES PASS_REGULAR_EXPRESSION "^12 24 36 48\n$")
  set_tests_properties(example_recovery PROPERTIES PASS_REGULAR_EXPRESSION
                       "attempt failed.*shop.cl:3.*The totals are 440 110 330 220\n$")
endif()
