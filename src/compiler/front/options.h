/* options.h: OpenCL's build options. */
#ifndef QUOIN_COMPILER_FRONT_OPTIONS_H
#define QUOIN_COMPILER_FRONT_OPTIONS_H

#include "compiler/context.h"

typedef struct quoin_options {
    /* In order. -D gives "NAME" or "NAME=body", and -U gives "-NAME". */
    QUOIN_LIST(const char *) definitions;
    QUOIN_LIST(const char *) include_paths;
    uint32_t language_version;       /* -cl-std: 120 for OpenCL C 1.2 */
    bool fast_math;                  /* -cl-fast-relaxed-math */
    bool single_precision_constants; /* -cl-single-precision-constant */
    bool allows_tf32;                /* -quoin-tf32 */
    uint32_t product_path;           /* -quoin-products: a quoin_ir_product_path */
    uint32_t stages;                 /* -quoin-stages, or 0 */
} quoin_options;

/* Fills zeroed options from text, which may be NULL, and sets the context's ignore_warnings and
 * fail_on_warnings. A bad option ends the run with QUOIN_INVALID_ARGUMENT. */
void quoin_options_parse(quoin_context *context, const char *text, quoin_options *options);

#endif
