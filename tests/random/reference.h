/* reference.h: what PoCL makes of a random kernel. For one thread. */
#ifndef QUOIN_TESTS_RANDOM_REFERENCE_H
#define QUOIN_TESTS_RANDOM_REFERENCE_H

#include "generate.h"

/* False if PoCL is not installed. Fails the test if it refuses the kernel. */
bool reference_run(const random_case *input, uint64_t outputs[RANDOM_OUTPUTS]);

#endif
