/* attention_tiles.cl: a group takes ROWS queries, and goes through the keys KEYS at a time, on the
 * matrix unit. KEY_SIZE and VALUE_SIZE are the heads' sizes, rounded up to a multiple of 64.
 *
 * The steps are aligned to the last key that the group sees, so the first may begin before key 0.
 * No key or value past a sequence's length is read, and queries past it are discarded. */
#include "attention.cl"

#define SHARE_ROWS (ROWS * 4 / ITEMS)
#define BAND 16 /* heads that run together, and so share a cache */

OP_KERNEL void attend_in_tiles(global T *y, const global T *q, const global T *k, const global T *v,
                               const global int *query_lengths, const global int *key_lengths,
                               extents all, uint layers, float scale) {
    local T QUOIN_PANEL qs[ROWS][KEY_SIZE], ks[STAGES][KEYS][KEY_SIZE], vs[STAGES][KEYS][VALUE_SIZE];
    uint tiles = (all.queries + ROWS - 1) / ROWS, group = get_group_id(0);
    uint first = group / (BAND * tiles) * BAND, rest = group - first * tiles;
    uint wide = min(layers - first, (uint)BAND), layer = first + rest % wide;
    uint top = (tiles - 1 - rest / wide) * ROWS; /* the last rows see the most, so they start first */
    uint key_layer = layer / all.sharing;
    extents own = extents_of(all, query_lengths, key_lengths, min(layer, layers - 1) / all.heads);
    int end = top < own.queries ? keys_seen(own, min(top + ROWS, own.queries) - 1) : 0;
    int begin = end - (end + KEYS - 1) / KEYS * KEYS, seen_by_all = keys_seen(own, top);

    quoin_fetch(qs, quoin_window(q, layer, top, 0));
    EACH(s, STAGES) if (begin + (int)s * KEYS < end) {
        quoin_fetch(ks[s], quoin_window(k, key_layer, begin + (int)s * KEYS, 0));
        quoin_fetch(vs[s], quoin_window(v, key_layer, begin + (int)s * KEYS, 0));
    }
    float sum[SHARE_ROWS][VALUE_SIZE / 4] = {0}, most[SHARE_ROWS], total[SHARE_ROWS] = {0};
    EACH(r, SHARE_ROWS) most[r] = -FLT_MAX;
    uint s = 0;
    for (int at = begin; at < end; at += KEYS, s = (s + 1) % STAGES) {
        int next = at + STAGES * KEYS;
        float x[SHARE_ROWS][KEYS / 4];
        quoin_multiply(x, qs, quoin_transposed(ks[s]));
        if (next < end)
            quoin_fetch(ks[s], quoin_window(k, key_layer, next, 0));
        if (at < 0 || at + KEYS > seen_by_all)
            EACH(r, SHARE_ROWS) {
                uint seen = keys_seen(own, top + quoin_row(r));
                /* A negative key wraps around. */
                EACH(j, KEYS / 4) if (at + quoin_column(j) >= seen) x[r][j] = -INFINITY;
            }
        EACH(r, SHARE_ROWS) {
            float high = x[r][0], weights = 0;
            EACH(j, KEYS / 4) high = fmax(high, x[r][j]);
            high = fmax(most[r], quoin_row_max(high));
            /* Scaling last keeps the greatest weight at exactly 1, however large the scores are. */
            float shrink = native_exp2((most[r] - high) * scale);
            EACH(j, KEYS / 4) weights += x[r][j] = native_exp2((x[r][j] - high) * scale);
            EACH(j, VALUE_SIZE / 4) sum[r][j] *= shrink;
            total[r] = total[r] * shrink + weights;
            most[r] = high;
        }
        quoin_multiply_add(sum, x, vs[s]);
        if (next < end)
            quoin_fetch(vs[s], quoin_window(v, key_layer, next, 0));
    }
    EACH(r, SHARE_ROWS) {
        float inverse = 1 / quoin_row_sum(total[r]);
        bool sees_any = keys_seen(own, top + quoin_row(r)) > 0;
        EACH(j, VALUE_SIZE / 4) sum[r][j] = sees_any ? sum[r][j] * inverse : 0;
    }
    quoin_store(quoin_window(y, layer, top, 0), sum);
}
