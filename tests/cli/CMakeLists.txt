quoin_add_tests(cli)
quoin_test(cli_selftest selftest quoin_cli selftest --only runtime,builtins)
quoin_test(long_cli_selftest selftest quoin_cli selftest --only miscompiles,matrices,long --speed
           --long 0.1 CONFIGURATIONS long)
