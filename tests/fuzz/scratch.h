/* scratch.h: a temporary folder, which goes with its files when the process ends. */
#ifndef QUOIN_TESTS_FUZZ_SCRATCH_H
#define QUOIN_TESTS_FUZZ_SCRATCH_H

#include <stddef.h>

typedef struct scratch_path {
    char text[1024];
} scratch_path;

/* The name "" gives the folder itself. */
scratch_path scratch_file(const char *name);
void scratch_write(const char *name, const void *bytes, size_t size);

#endif
