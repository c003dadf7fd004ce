# What MacosToolchain.cmake must set after CMake's own platform files.

# CMake allows @rpath only after asking the host for its version of macOS.
set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG "-Wl,-rpath,")
set(CMAKE_C_CREATE_STATIC_LIBRARY "<CMAKE_AR> ar --format=darwin rcs <TARGET> <OBJECTS>")
