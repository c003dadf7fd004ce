/* argument.h: a kernel's argument, from its spelling on the command line. */
#ifndef QUOIN_CLI_ARGUMENT_H
#define QUOIN_CLI_ARGUMENT_H

#include "npy.h"

typedef struct argument {
    const quoin_parameter_info *parameter;
    const char *text;     /* what follows NAME= */
    npy_array array;      /* the host's copy of a buffer or a value */
    quoin_buffer *buffer; /* NULL for a value, a null pointer and local memory */
    quoin_arg arg;
} argument;

/* Makes the rest from the parameter and the text. Release the argument either way. */
int argument_prepare(argument *a, quoin_stream *stream);
void argument_release(argument *a);

/* One line with the array's type, its shape and its first elements. */
void argument_print(const argument *a);

#endif
