/* reduce.cl: reduces one axis. A long axis is cut into spans, whose partial results a further launch
 * reduces. The shape and the device fix the order of all operations, so results repeat exactly.
 *
 *   FINDS         1 for argmin and argmax
 *   FROM_PARTIALS 1 if the input is an earlier launch's partial results
 *   TO_PARTIALS   1 if the output is for a later launch
 *   ACROSS        the work-items of a group that lie side by side, in reduce_columns */
#include "combine.cl"

typedef struct {
    ACC value;
#if FINDS
    INDEX at;
#endif
} partial;

#if FINDS
#define NOTHING ((partial){IDENTITY, (INDEX)-1})

/* Of equal values, and of NaNs, the earlier wins. */
partial merge(partial a, partial b) {
    bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
    bool is_tie = (a.value == b.value) | (a_is_nan & b_is_nan);
    bool b_wins = is_tie ? b.at < a.at : BEATS(b.value, a.value) | b_is_nan;
    return (partial){b_wins ? b.value : a.value, b_wins ? b.at : a.at};
}

partial exchange(partial p, uint mask) {
    return (partial){sub_group_shuffle_xor(p.value, mask), sub_group_shuffle_xor(p.at, mask)};
}
#define PARTIAL(value, at) ((partial){(ACC)(value), at})
#define RESULT(p) (OUT)(p).at
#else
#define NOTHING ((partial){IDENTITY})

partial merge(partial a, partial b) {
    return (partial){combine(a.value, b.value)};
}

partial exchange(partial p, uint mask) {
    return (partial){sub_group_shuffle_xor(p.value, mask)};
}
#define PARTIAL(value, at) ((partial){(ACC)(value)})
#define RESULT(p) (OUT)(p).value
#endif

/* Without an index, a partial result is just an ACC, and the host passes it as T or OUT. */
#if FINDS && FROM_PARTIALS
#define INPUT partial
#define TAKE(element, at) (element)
#else
#define INPUT T
#define TAKE(element, at) PARTIAL(element, at)
#endif
#if FINDS && TO_PARTIALS
#define OUTPUT partial
#define GIVE(p) (p)
#else
#define OUTPUT OUT
#define GIVE(p) RESULT(p)
#endif

DEFINE_TEAM_REDUCTION(team_merge, partial, merge, exchange)

/* A team reduces a row's packs from `begin` up to `end`, TEAM * TURNS at a time and `step` apart. */
partial reduce_span(const global INPUT *row, INDEX begin, INDEX end, INDEX step,
                    local partial *parts) {
    partial total = NOTHING;
    for (INDEX first = begin + get_local_id(0) % TEAM; first < end; first += step) {
        HELD(INPUT) loaded[TURNS] = {};
        EACH(t, TURNS) if (first + t * TEAM < end) loaded[t] = FETCH(INPUT, row, first + t * TEAM);
        partial piece = NOTHING;
        EACH(t, TURNS) {
            INDEX at = first + t * TEAM;
            partial pack = TAKE(UNPACKED(INPUT, loaded[t], 0), at * WIDTH);
            EACH(w, WIDTH - 1) pack = merge(pack, TAKE(UNPACKED(INPUT, loaded[t], w + 1), at * WIDTH + w + 1));
            if (at < end)
                piece = merge(piece, pack);
        }
        total = merge(total, piece);
    }
    return team_merge(total, parts);
}

#ifndef FUNCTIONS_ONLY
enum { X, Y };

/* The axis runs along memory, and has n packs. A team takes one span of one row. */
OP_KERNEL void reduce_rows(global OUTPUT *y, const global INPUT *x, axes kept, ulong rows, INDEX n,
                           INDEX span) {
    local partial parts[ITEMS / LANES];
    size_t own = get_global_id(0) / TEAM, row = min(own, rows - 1);
    INDEX begin = get_group_id(1) * span;
    partial total =
        reduce_span(x + locate(kept, row, X), begin, min(begin + span, n), TEAM * TURNS, parts);
    if (own < rows && get_local_id(0) % TEAM == 0)
        y[locate(kept, row, Y) + get_group_id(1)] = GIVE(total);
}

#define DOWN (ITEMS / ACROSS)
#define LAYERS (ITEMS / (ACROSS > LANES ? ACROSS : LANES)) /* that are left after the shuffles */

/* Another axis, of so many packs, runs along memory. A group takes ACROSS of those, and one span of
 * the n rows. */
OP_KERNEL void reduce_columns(global OUTPUT *y, const global INPUT *x, axes kept, INDEX packs,
                              ulong y_step, INDEX n, ulong x_step, INDEX span) {
    uint across = get_local_id(0) % ACROSS, down = get_local_id(0) / ACROSS;
    INDEX bands = (packs + ACROSS - 1) / ACROSS, band = get_group_id(0) % bands;
    INDEX own = band * ACROSS + across, begin = get_group_id(1) * span, end = min(begin + span, n);
    size_t matrix = get_group_id(0) / bands;
    x += locate(kept, matrix, X);
    y += locate(kept, matrix, Y) + get_group_id(1) * packs * WIDTH;

    partial totals[WIDTH];
    EACH(w, WIDTH) totals[w] = NOTHING;
    if (own < packs)
        for (INDEX first = begin + down; first < end; first += DOWN * TURNS) {
            HELD(INPUT) loaded[TURNS] = {};
            EACH(t, TURNS) if (first + t * DOWN < end)
                loaded[t] = FETCH(INPUT, x + (first + t * DOWN) * x_step, own);
            EACH(w, WIDTH) {
                partial piece = NOTHING;
                EACH(t, TURNS) if (first + t * DOWN < end)
                    piece = merge(piece, TAKE(UNPACKED(INPUT, loaded[t], w), first + t * DOWN));
                totals[w] = merge(totals[w], piece);
            }
        }

#if DOWN > 1
    local partial parts[LAYERS][WIDTH][ACROSS];
    EACH(w, WIDTH) {
        COMBINE_LANES(totals[w], merge, exchange, ACROSS, LANES);
        if (down % (DOWN / LAYERS) == 0)
            parts[down / (DOWN / LAYERS)][w][across] = totals[w];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (down > 0)
        return;
    EACH(w, WIDTH) EACH(layer, LAYERS - 1) totals[w] = merge(totals[w], parts[layer + 1][w][across]);
#endif
    if (own < packs)
        EACH(w, WIDTH) y[(own * WIDTH + w) * y_step] = GIVE(totals[w]);
}
#endif
