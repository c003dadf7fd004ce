quoin_add_tests(matrix)

# matrix_tests(<name> <parts>) adds the thorough run of matrix_<name>, in parts, for
# `ctest -C thorough`. ../metal adds its sample on the simulator.
function(matrix_tests name parts)
  foreach(part RANGE 1 ${parts})
    quoin_test(thorough_matrix_${name}_${part} matrix matrix_${name} CONFIGURATIONS thorough)
    set_property(TEST thorough_matrix_${name}_${part} APPEND
                 PROPERTY ENVIRONMENT QUOIN_TEST_THOROUGH=1 QUOIN_TEST_SHARD=${part}/${parts})
  endforeach()
endfunction()

# The longest come first.
matrix_tests(windows 24)
matrix_tests(examples 16)
matrix_tests(uses 6)
matrix_tests(launches 4)
matrix_tests(steps 4)
matrix_tests(shares 2)
matrix_tests(faults 2)
