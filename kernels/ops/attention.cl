/* attention.cl: what both forms of attention share. The tensors are [sequences][heads][length][size].
 *
 *   T, ACC    the type of the tensors, and of the arithmetic
 *   CAUSAL    1 if a query sees no later key
 *   HAS_QUERY_LENGTHS, HAS_KEY_LENGTHS
 *
 * Both keep a running softmax: the greatest score so far, and the total of the weights relative to
 * it. When the greatest rises, what has been summed shrinks. Scaled scores are exponents of two. */
#pragma once
#include "base.cl"

typedef struct {
    uint heads, sharing; /* so many of q's heads share one of k's */
    uint queries, keys;
} extents;

/* The extents of one sequence. */
extents extents_of(extents all, const global int *query_lengths, const global int *key_lengths,
                   uint sequence) {
    uint queries = all.queries, keys = all.keys;
    uint query_length = HAS_QUERY_LENGTHS ? query_lengths[sequence] : queries;
    uint key_length = HAS_KEY_LENGTHS ? key_lengths[sequence] : keys;
    if (HAS_QUERY_LENGTHS)
        assert(query_length <= queries);
    if (HAS_KEY_LENGTHS)
        assert(key_length <= keys);
    return (extents){all.heads, all.sharing, min(query_length, queries), min(key_length, keys)};
}

/* How many keys the query sees. */
uint keys_seen(extents own, uint query) {
    if (query >= own.queries)
        return 0;
    return CAUSAL ? sub_sat(own.keys, own.queries - 1 - query) : own.keys;
}
