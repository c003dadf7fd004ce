/* program.h: programs, and their builds for each device. */
#ifndef QUOIN_OPENCL_PROGRAM_H
#define QUOIN_OPENCL_PROGRAM_H

#include "driver.h"

typedef struct program_build {
    quoin_program *program;
    cl_build_status status;
    char *options;
    quoin_bounds bounds;
} program_build;

struct _cl_program {
    object base;
    char *source;
    char *binary_options; /* NULL unless the program came from a binary */
    program_build builds[MAX_DEVICES];
    atomic_bool building;
    atomic_uint kernel_count;
};

/* The program as built for any one device, or NULL. */
quoin_program *program_executable(cl_program self);

#endif
