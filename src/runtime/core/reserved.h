/* reserved.h: refuses a public struct whose reserved tail is in use, as by a later release. */
#ifndef QUOIN_RUNTIME_CORE_RESERVED_H
#define QUOIN_RUNTIME_CORE_RESERVED_H

#include "base/error.h"

/* NULL if the struct's reserved tail is zero. */
#define QUOIN_CHECK_RESERVED(object, type_name) \
    quoin_check_reserved((object)->reserved, QUOIN_COUNT((object)->reserved), type_name)

QUOIN_MUST_USE static inline quoin_error *quoin_check_reserved(const uint64_t *words, size_t count,
                                                               const char *type_name) {
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= words[i];
    return bits ? quoin_error_create(QUOIN_INVALID_ARGUMENT,
                                     "the reserved tail of a %s is not zero", type_name)
                : NULL;
}

#endif
