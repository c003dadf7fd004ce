#include "base/alloc.h"

#include <stdlib.h>

void *quoin_alloc(size_t size) {
    return malloc(size ? size : 1);
}

void *quoin_alloc_zeroed(size_t count, size_t size) {
    return count && size ? calloc(count, size) : calloc(1, 1);
}

void *quoin_realloc(void *block, size_t size) {
    return realloc(block, size ? size : 1);
}

void quoin_free(void *block) {
    free(block);
}
