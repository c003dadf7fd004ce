/* kernel.h: kernels and their arguments. */
#ifndef QUOIN_OPENCL_KERNEL_H
#define QUOIN_OPENCL_KERNEL_H

#include "program.h"

typedef struct kernel_argument {
    bool set;
    cl_mem memory; /* not retained, as the specification has it */
    size_t size;   /* of local memory */
    size_t offset; /* of a value, in the kernel's values */
} kernel_argument;

struct _cl_kernel {
    object base;
    cl_program program;
    quoin_kernel *kernels[MAX_DEVICES]; /* NULL where the program is not built */
    quoin_kernel *any;
    bool has_argument_info;
    cl_uint argument_count;
    kernel_argument *arguments;
    char *values;
    size_t value_bytes;
};

/* arguments.c */
cl_int arguments_allocate(cl_kernel self);
cl_ulong kernel_local_bytes(cl_kernel self, cl_uint device);

#endif
