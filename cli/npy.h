/* npy.h: NumPy's .npy files, in versions 1 to 3.
 *
 * Invariant: an array in memory is row-major and little-endian, whatever its file was.
 *
 * Threading: one thread.
 */
#ifndef QUOIN_CLI_NPY_H
#define QUOIN_CLI_NPY_H

#include "cli.h"

enum { NPY_MAX_RANK = 64 };

typedef struct npy_array {
    char *descr; /* the dtype, as a Python literal */
    char kind;   /* NumPy's letter: b, i, u, f or c; V for records and raw bytes */
    size_t item_size, rank, shape[NPY_MAX_RANK];
    size_t size; /* bytes */
    unsigned char *data;
} npy_array;

/* Returns NULL, or what is wrong with the file. Release the array either way. */
const char *npy_load(const char *path, npy_array *array);

/* Fills an array, whose kind, item size, rank and shape are set, with zeros. False if its size
 * overflows. */
bool npy_zeros(npy_array *array);

int npy_save(const char *path, const npy_array *array);
void npy_release(npy_array *array);

/* "float32", "12-byte records" */
typedef struct npy_name {
    char text[40];
} npy_name;
npy_name npy_type_name(char kind, size_t item_size);

/* Appends "(3, 4)". */
void npy_append_shape(char **text, const npy_array *array);

#endif
