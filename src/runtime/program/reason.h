/* reason.h: why a kernel had to be compiled, in words for the log. */
#ifndef QUOIN_RUNTIME_PROGRAM_REASON_H
#define QUOIN_RUNTIME_PROGRAM_REASON_H

#include "base/abi.h"
#include "base/text.h"

/* What a launch knows of its variant, beyond the variant itself. */
enum {
    QUOIN_REQUEST_SIZE_CHOSEN = 1 << 0,    /* by Quoin, and not by the caller or the kernel */
    QUOIN_REQUEST_OTHER_ARGUMENTS = 1 << 1 /* a dry run wants it for arguments that are to come */
};

/* In how many ways two variants differ, apart from what they have proved. */
uint32_t quoin_variant_distance(const quoin_variant *a, const quoin_variant *b);

/* Appends a clause for each way in which the wanted variant differs from one that the kernel has.
 * If it has none, `nearest` is NULL. The request has QUOIN_REQUEST_* bits. */
void quoin_variant_explain(const quoin_variant *wanted, const quoin_variant *nearest,
                           uint32_t request, quoin_text *text);

#endif
