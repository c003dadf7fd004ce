/* variants.h: runs each build of a kernel as a cmocka case of its own, on every device.
 *
 * A case's name is its title and its build options, and the program's argument is a pattern of
 * names. Compiling takes most of the time, so only a sample runs unless QUOIN_TEST_THOROUGH is set
 * or a pattern is given. QUOIN_TEST_SHARD=I/N runs every Nth of those cases, from the Ith.
 *
 * A case fails once it has ended, if model.h counted any mistake. Threading: as in fixture.h.
 */
#ifndef QUOIN_TESTS_MATRIX_VARIANTS_H
#define QUOIN_TESTS_MATRIX_VARIANTS_H

#include "base/base.h"
#include "model.h"

enum { ON_CPU = 1, ON_METAL = 2, ON_CUDA = 4, ON_GPUS = ON_METAL | ON_CUDA, ON_ALL = 7 };

/* The values of -quoin-products. */
typedef enum lowering { BEST, NO_MAPS, SUB_GROUP, NO_LAYOUT, FMA, LOWERINGS } lowering;

/* Each is defined as a macro. */
enum { TRANSPOSE_A = 1, TRANSPOSE_B = 2, TRANSPOSE_C = 4, LEFT_SHARE = 8 };

typedef struct variant {
    const char *title;
    void (*run)(fixture *t, const struct variant *v);
    element type;                       /* T */
    size_t items, rows, columns, depth; /* ITEMS and so on, unless 0 */
    unsigned flags;
    const char *options; /* any others */
    lowering path;
    unsigned stages; /* -quoin-stages, unless 0 */
    bool allows_tf32, is_unchecked;
    unsigned sample; /* the back ends on which it runs by default; CUDA runs all of the others' */
    unsigned only;   /* the back ends that it suits; 0 for all */
    const void *data;
} variant;

/* Copies it. It is left out on a back end where its lowering is the same as a faster one. */
void add_variant(variant v);
#define VARIANT(function) .title = #function, .run = function

/* Calls `list` for each device, and runs what that adds. Returns main's status. */
int run_variants(int argc, char **argv, void (*list)(void));

/* Whether the run is more than the sample, so that a case should try all of its inputs. */
bool is_thorough(void);

const char *options_of(fixture *t, const variant *v);

/* The file is relative to tests/matrix. Skips the case if the device has too little local memory
 * for what the kernel declares. */
quoin_kernel *given_variant(fixture *t, const variant *v, const char *file, const char *name);

/* More than the device runs at once, if each group has a compute unit to itself. */
size_t many_groups(fixture *t);

/* The value of a macro in that build of the file. */
size_t given_macro(fixture *t, const variant *v, const char *file, const char *macro);

#endif
