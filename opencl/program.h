/* program.h: programs, and their builds for each device.
 *
 * Threading: the context's lock guards a program's builds, `building` and `kernel_count`. A program
 * that has kernels is not built again, so they read its builds without the lock.
 */
#ifndef QUOIN_OPENCL_PROGRAM_H
#define QUOIN_OPENCL_PROGRAM_H

#include "binary.h"

typedef struct program_build {
    cl_build_status status;
    char *options;
    char *log;              /* optional: replaces the program's */
    program_binary *binary; /* optional */
    quoin_program *program; /* optional */
    quoin_kernel **kernels; /* sorted by name; NULL unless an executable was built */
    quoin_bounds bounds;
    bool has_argument_info;
} program_build;

typedef enum program_origin { FROM_SOURCE, FROM_BINARIES, FROM_LINKING } program_origin;

struct _cl_program {
    object base;
    program_origin origin;
    char *source;
    cl_uint device_count, devices[MAX_DEVICES]; /* their indices in the context */
    program_build builds[MAX_DEVICES];
    bool building;
    cl_uint kernel_count;
};

/* program.c */
/* For those of the context's devices that are listed, or for all. They have been checked. */
cl_program program_create(cl_context context, program_origin origin, cl_uint count,
                          const cl_device_id *devices);
bool program_find_device(cl_program self, cl_device_id device, cl_uint *index);
/* The program as built for any one device, or NULL. */
quoin_program *program_executable(cl_program self);

/* build.c */
void build_release(program_build *build);
/* Borrowed from an executable, or NULL. */
quoin_kernel *build_find_kernel(const program_build *build, const char *name);

#endif
