# quoin_embed(<target> <symbol> <file>...) compiles the files into the target as
#
#   const struct quoin_embedded_file { const char *name, *text; size_t size; } <symbol>[];
#
# Each text ends in a NUL that its size leaves out, and the array in an entry without a name.
# This file is also the script that writes the C source.

if(CMAKE_SCRIPT_MODE_FILE)
  set(arrays "")
  set(entries "")
  set(index 0)
  foreach(file IN LISTS FILES)
    file(READ "${file}" hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    get_filename_component(name "${file}" NAME)
    string(APPEND arrays "static const unsigned char text${index}[] = {${bytes}0};\n")
    string(APPEND entries "{\"${name}\", (const char *)text${index}, sizeof text${index} - 1},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  file(WRITE "${OUTPUT}" "#include <stddef.h>\n${arrays}"
       "const struct quoin_embedded_file { const char *name, *text; size_t size; } ${SYMBOL}[] = {\n"
       "${entries}{NULL, NULL, 0}};\n")
  return()
endif()

function(quoin_embed target symbol)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${output}" "-DSYMBOL=${symbol}" "-DFILES=${ARGN}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS ${ARGN} "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
