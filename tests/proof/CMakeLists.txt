quoin_add_tests(proof)

quoin_test(long_proof_model proof $<TARGET_FILE:proof_model> proved_code* CONFIGURATIONS long)
set_property(TEST long_proof_model APPEND PROPERTY ENVIRONMENT QUOIN_RANDOM_COUNT=5000)
set_property(TEST proof_model long_proof_model APPEND PROPERTY ENVIRONMENT ${QUOIN_KEEP_FREED_MEMORY})
