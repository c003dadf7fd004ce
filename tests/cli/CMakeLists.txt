quoin_add_tests(cli)
quoin_test(cli_selftest selftest quoin_cli selftest)
