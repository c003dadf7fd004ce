/* claims.h: runs a kernel that checks its own results, as claims.cl says. */
#ifndef QUOIN_TESTS_FRONT_CLAIMS_H
#define QUOIN_TESTS_FRONT_CLAIMS_H

#include "conformance/fixture.h"

/* The kernel has this name, and so has its file in this folder. Each work-item makes count claims.
 */
void expect_claims(fixture *t, const char *name, int count);

#endif
