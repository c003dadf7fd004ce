/* operations.c: repeats an operation for operations.py, without Python's cost for each call. */
#include "module.h"

/* operations.py mirrors these two. */
typedef enum operation {
    MATMUL,
    SOFTMAX,
    LAYER_NORM,
    REDUCE,
    SCAN,
    SELECT,
    SORT_PAIRS,
    ATTENTION
} operation;

typedef struct job {
    operation operation;
    int32_t axis;
    quoin_ops *ops;
    quoin_stream *stream;
    quoin_buffer *tensors[4]; /* in the order of the operation's parameters */
} job;

static void call(const void *context) {
    const job *j = context;
    quoin_buffer *const *t = j->tensors;
    switch (j->operation) {
    case MATMUL: quoin_ops_matmul(j->ops, j->stream, t[0], t[1], t[2], NULL); break;
    case SOFTMAX: quoin_ops_softmax(j->ops, j->stream, t[0], t[1]); break;
    case LAYER_NORM:
        quoin_ops_layer_norm(j->ops, j->stream, t[0], t[1],
                             &(quoin_layer_norm_desc){.weight = t[2], .bias = t[3]});
        break;
    case REDUCE: quoin_ops_reduce(j->ops, j->stream, t[0], t[1], QUOIN_REDUCE_SUM, j->axis); break;
    case SCAN: quoin_ops_scan(j->ops, j->stream, t[0], t[1], QUOIN_REDUCE_SUM, 0, false); break;
    case SELECT: quoin_ops_select(j->ops, j->stream, t[0], t[1], t[2], t[3]); break;
    case SORT_PAIRS: quoin_ops_sort_pairs(j->ops, j->stream, t[0], t[1], t[2], t[3], NULL); break;
    case ATTENTION:
        quoin_ops_attention(j->ops, j->stream, t[0], t[1], t[2], t[3],
                            &(quoin_attention_desc){.causal = true});
        break;
    }
}

/* False, with the reason on standard error, if it failed. */
bool bench_repeat(const job *j, size_t calls, double *ms);

bool bench_repeat(const job *j, size_t calls, double *ms) {
    return bench_succeeded(bench_time(j->stream, call, j, calls, ms));
}
