file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(quoin_cli ${sources})
target_link_libraries(quoin_cli PRIVATE quoin m)
set_target_properties(quoin_cli PROPERTIES OUTPUT_NAME quoin
                                           RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
quoin_install_client(quoin_cli "${CMAKE_INSTALL_BINDIR}")
