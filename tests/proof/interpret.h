/* interpret.h: compiles a random kernel to IR, and runs that one work-item at a time.
 *
 * It sees what a device would hide: an access without a check that is out of bounds, and arithmetic
 * that wraps though the compiler has promised otherwise.
 */
#ifndef QUOIN_TESTS_PROOF_INTERPRET_H
#define QUOIN_TESTS_PROOF_INTERPRET_H

#include "compiler/passes/passes.h"
#include "generate.h"

typedef struct compiled {
    quoin_context context;
    quoin_manifest manifest;
    quoin_job job;
    const random_kernel *kernel;
} compiled;

/* The flags are the variant's, without QUOIN_VARIANT_ORIGIN. */
compiled *compile_kernel(const random_kernel *kernel, quoin_target_kind target, uint32_t flags,
                         uint32_t proved);
void compiled_free(compiled *code);

typedef struct item_result {
    uint64_t effects; /* a hash of all that it wrote, and where */
    /* Its first access that failed a check. The line is 0 if none did. */
    uint32_t line;
    int64_t index;
    const char *array;
} item_result;

typedef struct run_result {
    item_result items[MAX_ITEMS];
    uint64_t reach[ARRAYS]; /* the bytes that would hold each array's accesses from 0 up */
    size_t fault_count;
    bool is_too_long;      /* so the rest of this result is incomplete */
    const char *violation; /* or NULL */
} run_result;

run_result interpret(const compiled *code, const random_launch *launch);

/* The values of a proof's inputs. */
void read_inputs(const compiled *code, const random_launch *launch, int64_t *inputs);

/* Gives each array just the size that the launch needs, up to a limit. False if it runs too long.
 */
bool fit_arrays(const compiled *checked, random_launch *launch);

#endif
