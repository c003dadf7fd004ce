/* ops.h: operations on typed tensors, for every device. docs/operations.md has the details.
 *
 *     quoin_ops *ops = quoin_ops_create(device, NULL);
 *     quoin_ops_softmax(ops, stream, y, x);
 *     quoin_error *error = quoin_read(stream, y, 0, host, bytes);
 *     quoin_ops_release(ops);
 *
 * - Each operation enqueues, as quoin_launch does. Its outputs come first, and carry any failure,
 *   so the returned code may be ignored. A call that succeeds heals the outputs that it overwrites.
 * - Shapes, strides and types come from the tensors. Any strides will do, and an output may overlap
 *   an input: the result is as if all inputs had been read first. Two outputs must lie apart,
 *   and may not interleave. An overlap between separate imports is not seen.
 * - An operation may be several launches, and another thread's calls can come between them. Until
 *   it has returned, other threads may not write its inputs, or use its outputs.
 * - A negative axis counts from the end. A NULL descriptor means all defaults.
 * - An optional tensor that is NULL is left out, even if it is NULL because the host ran out of
 *   memory while making it.
 * - The same call on the same data gives the same bits on one device.
 */
#ifndef QUOIN_OPS_H
#define QUOIN_OPS_H

#include <quoin/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct quoin_ops_desc {
    /* A call that is refused for a type, a shape, a descriptor or an epilogue leaves its outputs as
     * they were. It returns its code, and the stream reports it. */
    bool refusals_keep_outputs;
    uint64_t reserved[6];
} quoin_ops_desc;

/* Compiles nothing: it keeps each kernel from the first operation that needs it. One serves all of
 * a device's streams and threads. NULL if the device is NULL, or the host is out of memory. If the
 * descriptor is invalid, each operation is refused. */
QUOIN_API quoin_ops *quoin_ops_create(quoin_device *device, const quoin_ops_desc *desc);
QUOIN_API quoin_ops *quoin_ops_retain(quoin_ops *ops);
QUOIN_API void quoin_ops_release(quoin_ops *ops);

/* y = x, broadcast to y's shape and converted to y's type. */
QUOIN_API quoin_code quoin_ops_convert(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                       quoin_buffer *x);

typedef struct quoin_matmul_desc {
    quoin_buffer *bias; /* optional; broadcast to c's shape, with a type that c may have */
    bool accumulate;    /* also adds what c holds */
    /* Optional. An expression of the kernel language in x, such as "fmax(x, 0)". x is a float,
     * or a double for double. It is code, and each new one is compiled. At most 4,096 bytes. Which
     * work-item evaluates it is unspecified, so it may not use ids or a group's functions. */
    const char *epilogue;
    uint64_t reserved[6];
} quoin_matmul_desc;

/* c = epilogue(a b + bias + c), with the shapes of NumPy's matmul. a and b have one real type. */
QUOIN_API quoin_code quoin_ops_matmul(quoin_ops *ops, quoin_stream *stream, quoin_buffer *c,
                                      quoin_buffer *a, quoin_buffer *b,
                                      const quoin_matmul_desc *desc);

typedef struct quoin_attention_desc {
    bool causal;  /* the last query sees every key, and each query before it one key fewer */
    double scale; /* of the scores; 0: 1 / sqrt(head size) */
    /* Optional tensors of int, shaped like the axes before the heads: how many of each sequence's
     * queries and keys count. */
    quoin_buffer *query_lengths, *key_lengths;
    uint64_t reserved[6];
} quoin_attention_desc;

/* y = softmax(scale q k^T) v. Each tensor is [..., heads, length, head size]. k and v may have
 * fewer heads than q, each for a group of its consecutive heads. A query that sees no key gives 0.
 * A value that is not finite may give NaN to queries from which causality hides it. */
QUOIN_API quoin_code quoin_ops_attention(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                         quoin_buffer *q, quoin_buffer *k, quoin_buffer *v,
                                         const quoin_attention_desc *desc);

/* As in NumPy, a NaN is both the least and the greatest, and argmin and argmax give the first of
 * equal elements. */
typedef enum quoin_reduction {
    QUOIN_REDUCE_SUM = 0,
    QUOIN_REDUCE_PRODUCT = 1,
    QUOIN_REDUCE_MIN = 2,
    QUOIN_REDUCE_MAX = 3,
    QUOIN_REDUCE_ARGMIN = 4,
    QUOIN_REDUCE_ARGMAX = 5
} quoin_reduction;

/* As an axis: all of x's elements, in row-major order. */
#define QUOIN_ALL_AXES INT32_MAX

/* y has x's shape, without the axis or with 1 in its place. */
QUOIN_API quoin_code quoin_ops_reduce(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                      quoin_buffer *x, quoin_reduction reduction, int32_t axis);

/* Each element of y reduces x's along the axis, up to its own; if exclusive, without its own. y has
 * x's shape. Not for argmin, argmax or QUOIN_ALL_AXES. */
QUOIN_API quoin_code quoin_ops_scan(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                    quoin_buffer *x, quoin_reduction reduction, int32_t axis,
                                    bool exclusive);

/* Along the last axis. y has x's shape and type. A row of nothing but -infinity gives NaN. */
QUOIN_API quoin_code quoin_ops_softmax(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                       quoin_buffer *x);

typedef struct quoin_layer_norm_desc {
    quoin_buffer *weight, *bias; /* optional; as long as x's last axis; both x's type, or float */
    double epsilon;              /* 0: 1e-5. For none, give DBL_MIN */
    uint64_t reserved[6];
} quoin_layer_norm_desc;

/* y = (x - mean) / sqrt(variance + epsilon) * weight + bias, along the last axis. */
QUOIN_API quoin_code quoin_ops_layer_norm(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                          quoin_buffer *x, const quoin_layer_norm_desc *desc);

typedef struct quoin_sort_desc {
    bool descending;
    uint64_t reserved[6];
} quoin_sort_desc;

/* Stable sorts of tensors with one axis. -0 equals 0, and a NaN is greater than any number. */
QUOIN_API quoin_code quoin_ops_sort(quoin_ops *ops, quoin_stream *stream, quoin_buffer *sorted_keys,
                                    quoin_buffer *keys, const quoin_sort_desc *desc);
QUOIN_API quoin_code quoin_ops_sort_pairs(quoin_ops *ops, quoin_stream *stream,
                                          quoin_buffer *sorted_keys, quoin_buffer *sorted_values,
                                          quoin_buffer *keys, quoin_buffer *values,
                                          const quoin_sort_desc *desc);

/* Copies the elements of x whose flags are not 0 to the start of y, in row-major order, and their
 * number to count, which has one element. y has one axis, and the rest of it is then unspecified.
 * If it is too short, both outputs fail. */
QUOIN_API quoin_code quoin_ops_select(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                      quoin_buffer *count, quoin_buffer *x, quoin_buffer *flags);

typedef enum quoin_distribution {
    QUOIN_RANDOM_UNIFORM = 0, /* a real type, from 0 up to but not including 1 */
    QUOIN_RANDOM_NORMAL = 1,  /* a real type, with mean 0 and variance 1 */
    QUOIN_RANDOM_BITS = 2     /* an integer type */
} quoin_distribution;

typedef struct quoin_random_desc {
    quoin_distribution distribution;
    uint64_t seed;
    uint64_t sequence; /* each one is independent of the others: give each call its own */
    uint64_t reserved[6];
} quoin_random_desc;

/* Fills y in row-major order, with the same bits on every device. */
QUOIN_API quoin_code quoin_ops_random(quoin_ops *ops, quoin_stream *stream, quoin_buffer *y,
                                      const quoin_random_desc *desc);

#ifdef __cplusplus
}
#endif

/* Last, since its macros name the calls above. */
#include <quoin/quoin.h>

#endif
