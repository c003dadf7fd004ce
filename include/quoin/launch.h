/* launch.h: kernel arguments and launches. Include <quoin/quoin.h>, not this file. */
#ifndef QUOIN_LAUNCH_H
#define QUOIN_LAUNCH_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum quoin_arg_kind {
    QUOIN_ARG_NULL = 0,   /* a null pointer */
    QUOIN_ARG_BUFFER = 1, /* buffer, role */
    QUOIN_ARG_RANGE = 2,  /* buffer, offset, size, role */
    QUOIN_ARG_SCALAR = 3, /* type, and integer or real */
    QUOIN_ARG_BYTES = 4,  /* data, size */
    QUOIN_ARG_LOCAL = 5,  /* size */
    QUOIN_ARG_SAMPLER = 6 /* integer */
} quoin_arg_kind;

/* One argument. It owns nothing. Make it with QUOIN_ARG or with the functions below. */
typedef struct quoin_arg {
    uint8_t kind; /* quoin_arg_kind */
    uint8_t type; /* quoin_type */
    uint8_t role; /* quoin_role */
    quoin_buffer *buffer;
    const void *data;
    size_t offset, size;
    uint64_t integer; /* a signed one in two's complement */
    double real;
    uint64_t reserved[1];
} quoin_arg;

QUOIN_API quoin_arg quoin_arg_buffer(quoin_buffer *buffer);

/* A scalar is converted to its parameter's type, and must keep its value. The exception is that a
 * floating-point value may round to a narrower floating-point type, if it does not overflow. A
 * native kernel gets the scalar without conversion. */
QUOIN_API quoin_arg quoin_arg_char(int8_t value);
QUOIN_API quoin_arg quoin_arg_uchar(uint8_t value);
QUOIN_API quoin_arg quoin_arg_short(int16_t value);
QUOIN_API quoin_arg quoin_arg_ushort(uint16_t value);
QUOIN_API quoin_arg quoin_arg_int(int32_t value);
QUOIN_API quoin_arg quoin_arg_uint(uint32_t value);
QUOIN_API quoin_arg quoin_arg_long(int64_t value);
QUOIN_API quoin_arg quoin_arg_ulong(uint64_t value);
QUOIN_API quoin_arg quoin_arg_float(float value);
QUOIN_API quoin_arg quoin_arg_double(double value);

/* A range of a buffer, like quoin_buffer_view, but with no object to release. */
QUOIN_API quoin_arg quoin_range(quoin_buffer *buffer, size_t offset, size_t size);

/* Any value, such as a vector or a struct, as its exact bytes. The launch copies them. */
QUOIN_API quoin_arg quoin_bytes(const void *data, size_t size);

/* Local memory of this many bytes for each group. */
QUOIN_API quoin_arg quoin_local(size_t size);

/* A null global or constant pointer. */
QUOIN_API quoin_arg quoin_null(void);

/* Declares a buffer's or a range's role; see quoin_in, quoin_out and quoin_inout. Roles come from
 * the kernel's code, so they need declaring only for a native kernel or one that may not compile,
 * where an undeclared buffer counts as both read and written. QUOIN_ROLE_OUT also promises that
 * the kernel overwrites every byte, and so lets the launch heal a failed buffer (clear its
 * failure). An indirect launch whose counts turn out to be zero heals nothing. */
QUOIN_API quoin_arg quoin_arg_role(quoin_arg arg, quoin_role role);

typedef enum quoin_launch_flag {
    /* An invalid launch (a bad argument or grid, a kernel that does not compile) only returns its
     * code: its outputs and its stream stay as they were. One that is skipped for failed bytes in
     * an input still passes the failure on. */
    QUOIN_LAUNCH_REFUSE = 1
} quoin_launch_flag;

/* Give one of items, groups and indirect. An empty grid does nothing. A kernel with barriers or
 * local memory needs whole groups, and a size that is stated here or by reqd_work_group_size;
 * others may end in a partial group. Quoin's choice of size differs between devices: with groups
 * or indirect, state one unless the kernel suits any number of work-items. */
typedef struct quoin_launch_desc {
    uint32_t dimensions;    /* 1 to 3; QUOIN_ITEMS and QUOIN_GROUPS set it. 0 with indirect */
    size_t items[3];        /* exactly this many work-items */
    size_t groups[3];       /* or this many whole groups */
    quoin_buffer *indirect; /* or the three uint32 group counts that the device finds here */
    size_t group_size[3];   /* all 0: the required size, or Quoin's choice; else a 0 means 1 */
    const quoin_arg *args;
    size_t arg_count;
    size_t origin[3]; /* the first global id */
    uint32_t flags;   /* quoin_launch_flag bits */
    /* Optional. Receives the error behind the returned code, or NULL; the caller releases it. */
    quoin_error **error;
    uint64_t reserved[4];
} quoin_launch_desc;

/* Enqueues the kernel, compiling it first if necessary. If an input has failed, the launch is
 * skipped, its outputs inherit the failure, and the root cause's code is returned. QUOIN_OK means
 * that no failure is known yet. An output that has failed stays failed, unless it is marked
 * quoin_out. */
QUOIN_API quoin_code quoin_launch(quoin_stream *stream, quoin_kernel *kernel,
                                  const quoin_launch_desc *desc);

/* A launch that is to come. */
typedef struct quoin_kernel_launch {
    quoin_kernel *kernel;
    const quoin_launch_desc *launch; /* its flags and error are ignored */
    uint64_t reserved[2];
} quoin_kernel_launch;

typedef struct quoin_precompile_desc {
    const quoin_kernel_launch *launches; /* may repeat a kernel, or a whole launch */
    size_t launch_count;
    uint32_t threads; /* at most, with the caller's; 0: one for each processor */
    /* Also compiles what these launches would need with other scalars and sizes, as a dry-run
     * stream does. That is for a cache that will be shipped, and can take twice as long. */
    bool any_arguments;
    uint64_t reserved[6];
} quoin_precompile_desc;

/* Compiles the code that the launches need, or loads it from the cache, on several threads, and
 * returns when all have ended. It checks each launch as quoin_launch would, but runs none, and no
 * buffer or stream changes. A launch that fails does not stop the others: the error is that of the
 * first in the list. The log's callback may be called from any of the threads. */
QUOIN_API QUOIN_MUST_USE quoin_error *quoin_precompile(quoin_device *device,
                                                       const quoin_precompile_desc *desc);

#ifdef __cplusplus
}
#endif

#endif
