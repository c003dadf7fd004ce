/* binary.h: a program's translation units, in the form that CL_PROGRAM_BINARIES gives.
 *
 * Threading: a binary is immutable, but for its count.
 */
#ifndef QUOIN_OPENCL_BINARY_H
#define QUOIN_OPENCL_BINARY_H

#include "driver.h"

enum { MAX_BINARY_UNITS = 4096 };

typedef struct program_binary {
    atomic_uint refs;
    cl_program_binary_type type;
    quoin_program_desc *units; /* their strings lie in the bytes */
    size_t unit_count, size;
    char bytes[];
} program_binary;

/* Copies the bytes. CL_INVALID_BINARY unless they are a whole binary of either format. */
cl_int binary_read(const unsigned char *bytes, size_t size, program_binary **binary);
/* Each unit has all that it includes among its headers. CL_INVALID_BINARY if they pass a limit. */
cl_int binary_write(cl_program_binary_type type, const quoin_program_desc *units, size_t count,
                    program_binary **binary);
/* Both accept NULL. */
program_binary *binary_retain(program_binary *self);
void binary_release(program_binary *self);

#endif
