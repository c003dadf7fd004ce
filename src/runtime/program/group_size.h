/* group_size.h: the rule for a kernel's group size, for launches and for translation alike. */
#ifndef QUOIN_RUNTIME_PROGRAM_GROUP_SIZE_H
#define QUOIN_RUNTIME_PROGRAM_GROUP_SIZE_H

#include "backend/backend.h"

/* The stated size, in which 0 means 1; or if all three are 0, the size that the kernel requires.
 * If there is neither, returns false and leaves `size` for the caller to choose. A native kernel
 * has no manifest. */
bool quoin_group_size_find(const quoin_manifest *manifest, const size_t stated[3], size_t size[3]);

/* Sets the variant's group size, if the kernel and the limits allow it. */
QUOIN_MUST_USE quoin_error *quoin_group_size_set(const quoin_manifest *manifest,
                                                 const quoin_backend_info *limits,
                                                 const size_t size[3], quoin_variant *variant);

#endif
