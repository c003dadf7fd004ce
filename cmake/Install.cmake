# The libraries, their headers and their package files. None of them names the prefix, so an
# installation can be moved.
include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/quoin")

install(TARGETS quoin quoin_static EXPORT quoin-targets
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/quoin TYPE INCLUDE)
install(DIRECTORY kernels DESTINATION "${CMAKE_INSTALL_DATADIR}/quoin" OPTIONAL
        FILES_MATCHING PATTERN "*.cl" PATTERN "*.h" PATTERN "*.md")
install(FILES LICENSE TYPE DOC)

install(EXPORT quoin-targets NAMESPACE quoin:: DESTINATION "${package_folder}")
configure_package_config_file(cmake/quoin-config.cmake.in quoin-config.cmake
                              INSTALL_DESTINATION "${package_folder}"
                              PATH_VARS CMAKE_INSTALL_DATADIR)
write_basic_package_version_file(quoin-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/quoin-config.cmake"
              "${PROJECT_BINARY_DIR}/quoin-config-version.cmake" DESTINATION "${package_folder}")

cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY
           "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" OUTPUT_VARIABLE pc_prefix)
foreach(kind LIBDIR INCLUDEDIR DATADIR)
  file(RELATIVE_PATH pc_${kind} "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_${kind}}")
endforeach()
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE pc_dl)
configure_file(cmake/quoin.pc.in quoin.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/quoin.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

if(PROJECT_IS_TOP_LEVEL)
  # The patterns meet absolute paths, so they are anchored at the source folder.
  string(REGEX REPLACE "[][.*+?^$()|\\]" "\\\\\\0" root "${PROJECT_SOURCE_DIR}")
  set(CPACK_SOURCE_IGNORE_FILES "^${root}/build(/|$)" "^${root}/\\.git(/|$)"
      "^${root}/[^/]*\\.png$" "/__pycache__(/|$)" "/\\.(mypy|ruff)_cache(/|$)")
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_PACKAGE_FILE_NAME quoin-${PROJECT_VERSION})
  set(CPACK_RESOURCE_FILE_LICENSE "${PROJECT_SOURCE_DIR}/LICENSE")
  include(CPack)
endif()
