/* types.c: the names and sizes of the kernel language's scalars. */
#include <quoin/quoin.h>

#include "base/base.h"

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [QUOIN_TYPE_OTHER] = {"other", 0},   [QUOIN_TYPE_CHAR] = {"char", 1},
    [QUOIN_TYPE_UCHAR] = {"uchar", 1},   [QUOIN_TYPE_SHORT] = {"short", 2},
    [QUOIN_TYPE_USHORT] = {"ushort", 2}, [QUOIN_TYPE_INT] = {"int", 4},
    [QUOIN_TYPE_UINT] = {"uint", 4},     [QUOIN_TYPE_LONG] = {"long", 8},
    [QUOIN_TYPE_ULONG] = {"ulong", 8},   [QUOIN_TYPE_HALF] = {"half", 2},
    [QUOIN_TYPE_BFLOAT] = {"bfloat", 2}, [QUOIN_TYPE_FLOAT] = {"float", 4},
    [QUOIN_TYPE_DOUBLE] = {"double", 8},
};

const char *quoin_type_name(quoin_type type) {
    return (size_t)type < QUOIN_COUNT(types) ? types[type].name : "an unknown type";
}

size_t quoin_type_size(quoin_type type) {
    return (size_t)type < QUOIN_COUNT(types) ? types[type].size : 0;
}
