#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>

#if QUOIN_ASSERTIONS
void quoin_assertion_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: Quoin's assertion failed: %s\n", file, line, condition);
    abort();
}
#endif
