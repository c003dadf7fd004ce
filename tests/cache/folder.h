/* folder.h: a temporary folder for each test, and devices that keep their cache in it. */
#ifndef QUOIN_TESTS_CACHE_FOLDER_H
#define QUOIN_TESTS_CACHE_FOLDER_H

#include <stdlib.h>

#include "conformance/fixture.h"

int folder_begin(void **state);
int folder_end(void **state);
#define folder_test(function) cmocka_unit_test_setup_teardown(function, folder_begin, folder_end)

/* A path in the test's folder, which lives as long as the test. The cache is "cache". */
const char *path_to(fixture *t, const char *name);
void write_file(const char *path, const char *text);

/* A fresh device of the fixture's kind, which knows only what is on disk. */
quoin_device *open_with_cache(fixture *t, const char *folder);

quoin_cache_info describe_cache(fixture *t);
void for_each_entry(fixture *t, void (*visit)(const char *path));

/* The cache is the same for every instruction set, so the CPU runs the tests once. */
#define RUN_ONCE_ON_EVERY_DEVICE(argc, argv, tests) \
    (setenv("QUOIN_CPU_ISA", "portable", 0), RUN_ON_EVERY_DEVICE(argc, argv, tests))

#endif
