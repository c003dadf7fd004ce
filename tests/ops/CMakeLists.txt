quoin_add_tests(ops)

# Python cannot load a library that was built with a sanitizer.
if(QUOIN_SANITIZE)
  set_tests_properties(ops_moves ops_products ops_rows PROPERTIES DISABLED TRUE)
endif()
