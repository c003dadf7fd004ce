/* types.h: the version, the objects and scalar types. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_TYPES_H
#define QUOIN_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <quoin/error.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QUOIN_VERSION_MAJOR 0
#define QUOIN_VERSION_MINOR 2
#define QUOIN_VERSION_PATCH 0

/* The version of the library that is loaded, such as "0.2.0". Static. */
QUOIN_API const char *quoin_version(void);

typedef struct quoin_device quoin_device;
typedef struct quoin_stream quoin_stream;
typedef struct quoin_marker quoin_marker;
typedef struct quoin_buffer quoin_buffer;
typedef struct quoin_program quoin_program;
typedef struct quoin_kernel quoin_kernel;
typedef struct quoin_profile quoin_profile;
typedef struct quoin_ops quoin_ops;

/* The kernel language's scalars. A long has 64 bits. */
typedef enum quoin_type {
    QUOIN_TYPE_OTHER = 0, /* a struct, a union or void */
    QUOIN_TYPE_CHAR = 1,
    QUOIN_TYPE_UCHAR = 2,
    QUOIN_TYPE_SHORT = 3,
    QUOIN_TYPE_USHORT = 4,
    QUOIN_TYPE_INT = 5,
    QUOIN_TYPE_UINT = 6,
    QUOIN_TYPE_LONG = 7,
    QUOIN_TYPE_ULONG = 8,
    QUOIN_TYPE_HALF = 9,
    QUOIN_TYPE_BFLOAT = 10,
    QUOIN_TYPE_FLOAT = 11,
    QUOIN_TYPE_DOUBLE = 12
} quoin_type;

/* The kernel language's spelling, such as "uint". Static; never NULL. */
QUOIN_API const char *quoin_type_name(quoin_type type);

/* In bytes. 0 for QUOIN_TYPE_OTHER, and for a value that is no type. */
QUOIN_API size_t quoin_type_size(quoin_type type);

/* What a kernel does with a buffer. IN and OUT are bits. */
typedef enum quoin_role {
    QUOIN_ROLE_NONE = 0, /* of a parameter: never accessed; of an argument: not declared */
    QUOIN_ROLE_IN = 1,
    QUOIN_ROLE_OUT = 2,
    QUOIN_ROLE_INOUT = 3
} quoin_role;

#ifdef __cplusplus
}
#endif

#endif
