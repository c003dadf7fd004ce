#include "base/fork.h"

uint32_t quoin_fork_depth;

static void count_fork(void) {
    quoin_fork_depth++;
}

QUOIN_AT_FORK(NULL, NULL, count_fork)
