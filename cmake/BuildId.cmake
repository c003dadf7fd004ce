# quoin_build_id(<target> <file>...) compiles a hash of the files' contents into the target as
#
#   const char quoin_build_id[];
#
# This file is also the script that writes the C source.

if(CMAKE_SCRIPT_MODE_FILE)
  set(hashes "")
  foreach(file IN LISTS FILES)
    file(SHA256 "${file}" hash)
    string(APPEND hashes "${hash}")
  endforeach()
  string(SHA256 id "${hashes}")
  file(WRITE "${OUTPUT}" "const char quoin_build_id[] = \"${id}\";\n")
  return()
endif()

function(quoin_build_id target)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/quoin_build_id.c")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${output}" "-DFILES=${ARGN}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
