/* model.h: tensors with a copy on the host, and the matrix builtins on that copy, in double.
 *
 * A tensor is a view inside a larger buffer, and its copy covers the whole buffer. Inputs lie among
 * NaNs, so that a read outside them shows in the result, and outputs among a marker value.
 *
 * Most tests choose numbers whose sums are exact in float, in any order, and allow no error.
 * Threading: as in fixture.h, whose test owns all that these calls return.
 */
#ifndef QUOIN_TESTS_MATRIX_MODEL_H
#define QUOIN_TESTS_MATRIX_MODEL_H

#include "conformance/fixture.h"

typedef enum element { HALF, BFLOAT, FLOAT, ELEMENTS } element;

const char *element_name(element type);
size_t element_bytes(element type);
int element_precision(element type); /* in bits, with the leading one */
double round_to_element(element type, double value);

/* How a tensor lies in its buffer. */
typedef enum placement {
    ALIGNED,     /* the address and padded strides are multiples of 16 bytes */
    UNALIGNED,   /* none of them is */
    DENSE,       /* an aligned address, and no padding */
    ODD_START,   /* only the address is unaligned */
    ODD_ROWS,    /* only the rows' stride is */
    ODD_LAYERS,  /* only the layers' strides are */
    INTERLEAVED, /* aligned, with one row of every layer before the next row of any */
    EVERY_THIRD, /* the columns' stride is 3 */
    COLUMN_MAJOR,
    SAME_ROWS, /* a stride of 0, so only for inputs */
    SAME_COLUMNS,
    SAME_LAYERS,
    PLACEMENTS
} placement;

const char *placement_name(placement where);

/* Axes that are 0 do not exist: {.rows = 2, .columns = 3} has rank 2, and one layer. */
typedef struct extents {
    size_t rows, columns, inner, outer;
} extents;

typedef struct tensor {
    element type;
    size_t rows, columns, layers;
    quoin_layout layout;
    size_t start, count; /* in elements: where the view begins, and the buffer's size */
    double *values;
    quoin_buffer *buffer, *view;    /* from upload */
    const char *const *layer_names; /* optional, for reports */
} tensor;

/* Holds seeded multiples of 1/4 that have this many bits, besides the sign. */
tensor *given_input(fixture *t, element type, placement where, extents size, int bits);
tensor *given_output(fixture *t, element type, placement where, extents size);

/* NULL outside the tensor. */
double *element_at(const tensor *of, int64_t layer, int64_t row, int64_t column);

/* Returns the view. The first call makes it, from the host's copy as it is then. */
quoin_buffer *upload(fixture *t, tensor *from);

typedef struct matrix {
    size_t rows, columns;
    double *values;
} matrix;

#define AT(m, row, column) (m).values[(row) * (m).columns + (column)]

/* The position is the tensor's, as in quoin_transposed(quoin_window(of, layer, row, column)). */
typedef struct window {
    tensor *of;
    int64_t layer, row, column;
    bool is_transposed;
} window;

matrix model_zeros(fixture *t, size_t rows, size_t columns);
matrix model_fetch(fixture *t, window from, size_t rows, size_t columns);
matrix model_round(fixture *t, matrix from, element type);
void model_multiply_add(matrix sum, matrix a, matrix b);
void model_matmul(fixture *t, matrix sum, window a, window b, size_t depth);
void model_store(window to, matrix from);

/* What `numbered` in common.cl gives: 12 bits, which neither half nor bfloat holds. */
matrix model_numbered(fixture *t, size_t rows, size_t columns);

typedef struct tolerance {
    double absolute, relative;
} tolerance;

/* Compare the whole buffer with the host's copy. They report a difference or a failed read as a
 * mistake, under the description, and return. */
void check_tensor(fixture *t, const tensor *expected, const char *description);
void check_tensor_within(fixture *t, const tensor *expected, tolerance allowed,
                         const char *description);

/* Counts an unexpected outcome as a mistake, and consumes it. Ends the case if its kernel does not
 * compile, and the process if the device hangs or is lost. */
void report_error(const char *description, quoin_error *error);

/* The number of mistakes since the last call. */
size_t take_mistakes(void);

/* Like sprintf, into memory that the test owns. */
__attribute__((format(printf, 2, 3))) const char *text_of(fixture *t, const char *format, ...);

#endif
