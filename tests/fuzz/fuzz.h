/* fuzz.h: what each fuzz_NAME.c defines. It aborts on a finding, and otherwise returns 0. */
#ifndef QUOIN_TESTS_FUZZ_FUZZ_H
#define QUOIN_TESTS_FUZZ_FUZZ_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) \
    ((condition)           \
         ? (void)0         \
         : (fprintf(stderr, "%s:%d: %s is false\n", __FILE__, __LINE__, #condition), abort()))

#endif
