file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ../ops/*.c)
file(GLOB operations CONFIGURE_DEPENDS ../kernels/ops/*.cl)
file(GLOB headers CONFIGURE_DEPENDS ../kernels/quoin/*.cl)
file(GLOB builtins CONFIGURE_DEPENDS compiler/builtins/*.cl)
file(GLOB_RECURSE preludes CONFIGURE_DEPENDS compiler/emit/*.prelude)

add_library(quoin_generated OBJECT)
quoin_embed(quoin_generated quoin_builtin_files ${builtins})
quoin_embed(quoin_generated quoin_header_files ${headers})
quoin_embed(quoin_generated quoin_operation_files ${operations})
quoin_embed(quoin_generated quoin_prelude_files ${preludes})
# The back ends count too: they choose the flags of the vendors' compilers.
file(GLOB_RECURSE compiler_files CONFIGURE_DEPENDS compiler/* backend/* base/abi.h base/abi/*)
include(../cmake/BuildId.cmake)
quoin_build_id(quoin_generated ${compiler_files})

# The tests link a second build of the sources, which checks its assertions. So the libraries that
# are installed or timed never have them, even from a folder in which the tests were built.
add_library(quoin_objects OBJECT EXCLUDE_FROM_ALL ${sources})
add_library(quoin_asserting_objects OBJECT EXCLUDE_FROM_ALL ${sources})
target_compile_definitions(quoin_asserting_objects PRIVATE QUOIN_ASSERTIONS=1)
if(NOT QUOIN_ASSERTIONS AND NOT QUOIN_SANITIZE)
  target_compile_options(quoin_asserting_objects PRIVATE ${QUOIN_TEST_OPTIMIZATION})
endif()
foreach(objects quoin_generated quoin_objects quoin_asserting_objects)
  target_include_directories(${objects} PRIVATE . ../include)
  set_target_properties(${objects} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                              C_VISIBILITY_PRESET hidden)
endforeach()
set(asserting $<TARGET_OBJECTS:quoin_asserting_objects> $<TARGET_OBJECTS:quoin_generated>)
set(objects $<TARGET_OBJECTS:quoin_objects> $<TARGET_OBJECTS:quoin_generated>)
if(QUOIN_ASSERTIONS OR QUOIN_SANITIZE)
  set(objects ${asserting})
endif()

set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})

add_library(quoin SHARED ${objects})
target_link_libraries(quoin PRIVATE ${system_libraries})
set_target_properties(quoin PROPERTIES VERSION ${PROJECT_VERSION}
                                       SOVERSION ${PROJECT_VERSION_MAJOR})

add_library(quoin_static STATIC ${objects})
target_link_libraries(quoin_static PRIVATE ${system_libraries})
set_target_properties(quoin_static PROPERTIES OUTPUT_NAME quoin)

foreach(library quoin quoin_static)
  add_library(quoin::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${library} INTERFACE c_std_11)
endforeach()

# For tests alone: every internal symbol and header is within reach.
add_library(quoin_internal STATIC EXCLUDE_FROM_ALL ${asserting})
target_compile_definitions(quoin_internal INTERFACE QUOIN_ASSERTIONS=1)
target_include_directories(quoin_internal PUBLIC . ../include)
target_link_libraries(quoin_internal PUBLIC ${system_libraries})
