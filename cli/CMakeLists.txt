file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(quoin_cli ${sources})
target_link_libraries(quoin_cli PRIVATE quoin m)
# The self-test times the shipped kernels, and must not need their folder.
file(GLOB kernels CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/*.cl")
quoin_embed(quoin_cli shipped_kernels ${kernels})
target_include_directories(quoin_cli PRIVATE "${PROJECT_SOURCE_DIR}/kernels")
set_target_properties(quoin_cli PROPERTIES OUTPUT_NAME quoin
                                           RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
quoin_install_client(quoin_cli "${CMAKE_INSTALL_BINDIR}")
