/* attention_single.cl: a group takes one query, as in decoding against a cache. Each team takes
 * KEYS keys at a time, and has a running softmax of its own. They are merged at the end.
 *
 * With -D IN_PARTS=1, the keys are cut into parts along the grid's y. Each leaves its total, its
 * greatest score and its sums in `parts`, as [query][2 + value size][part], and merge_parts
 * finishes them. With -D PREFETCHES=1, a group asks for its keys and values before it waits for its
 * query. */
#include "attention.cl"

#define TEAMS (ITEMS / TEAM)
#define SIZE (TEAM * TURNS * WIDTH) /* at least that of a head */
#define LOWEST (-nextafter((ACC)INFINITY, (ACC)0))

typedef struct {
    ulong sequence, head, position;
} strides;

size_t row_at(strides s, uint sequence, uint head, uint position) {
    return sequence * s.sequence + head * s.head + position * s.position;
}

void load_row(HELD(T) to[TURNS], const global T *row, uint packs, bool exists) {
    EACH(t, TURNS) {
        uint pack = t * TEAM + (uint)get_local_id(0) % TEAM;
        to[t] = (HELD(T))0;
        if (exists && pack < packs)
            to[t] = FETCH(T, row, pack);
    }
}

OP_KERNEL void attend_singly(global T *y, global ACC *parts, const global T *q, const global T *k,
                             const global T *v, const global int *query_lengths,
                             const global int *key_lengths, extents all, strides ys, strides qs,
                             strides ks, strides vs, uint key_size, uint value_size, uint span,
                             ACC scale) {
    local ACC layers[ITEMS / LANES][SIZE], totals[ITEMS / LANES];
    uint row = get_group_id(0), item = get_local_id(0), query = row % all.queries;
    uint head = row / all.queries % all.heads, sequence = row / all.queries / all.heads;
    uint seen = keys_seen(extents_of(all, query_lengths, key_lengths, sequence), query);
    uint begin = get_group_id(1) * span, end = min(min(begin + span, seen), all.keys);
    k += row_at(ks, sequence, head / all.sharing, 0);
    v += row_at(vs, sequence, head / all.sharing, 0);
    if (PREFETCHES) {
        uint rows = min(span, all.keys - begin);
        quoin_group_prefetch(k + begin * ks.position, key_size * sizeof(T), rows,
                             ks.position * sizeof(T));
        quoin_group_prefetch(v + begin * vs.position, value_size * sizeof(T), rows,
                             vs.position * sizeof(T));
    }
    HELD(T) asked[TURNS];
    load_row(asked, q + row_at(qs, sequence, head, query), key_size / WIDTH, true);

    ACC sums[TURNS][WIDTH] = {}, most = LOWEST, total = 0;
    for (uint first = begin; first < end; first += TEAMS * KEYS) {
        HELD(T) keys[KEYS][TURNS], values[KEYS][TURNS];
        EACH(j, KEYS) {
            uint at = first + j * TEAMS + item / TEAM;
            load_row(keys[j], k + at * (INDEX)ks.position, key_size / WIDTH, at < end);
            load_row(values[j], v + at * (INDEX)vs.position, value_size / WIDTH, at < end);
        }
        ACC scores[KEYS] = {}, high = most;
        EACH(j, KEYS) {
            EACH(t, TURNS) EACH(w, WIDTH)
                scores[j] += (ACC)UNPACKED(T, asked[t], w) * (ACC)UNPACKED(T, keys[j][t], w);
            COMBINE_LANES(scores[j], ADD, sub_group_shuffle_xor, 1, TEAM);
            scores[j] = first + j * TEAMS + item / TEAM < end ? scores[j] * scale : -INFINITY;
            high = fmax(high, scores[j]);
        }
        ACC shrink = exp2(most - high);
        most = high;
        total *= shrink;
        EACH(t, TURNS) EACH(w, WIDTH) sums[t][w] *= shrink;
        EACH(j, KEYS) {
            ACC weight = exp2(scores[j] - high);
            total += weight;
            EACH(t, TURNS) EACH(w, WIDTH) sums[t][w] += weight * (ACC)UNPACKED(T, values[j][t], w);
        }
    }

    ACC high = work_group_reduce_max(most), shrink = exp2(most - high);
    total *= shrink;
    COMBINE_LANES(total, ADD, sub_group_shuffle_xor, TEAM, LANES);
    if (item % LANES == 0)
        totals[item / LANES] = total;
    EACH(t, TURNS) EACH(w, WIDTH) {
        ACC sum = sums[t][w] * shrink;
        COMBINE_LANES(sum, ADD, sub_group_shuffle_xor, TEAM, LANES);
        if (item % LANES < TEAM)
            layers[item / LANES][(t * TEAM + item % TEAM) * WIDTH + w] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint count = get_num_groups(1);
    parts += (size_t)row * count * (value_size + 2) + get_group_id(1);
    for (uint i = item; i < min(value_size, (uint)SIZE); i += ITEMS) {
        ACC sum = 0;
        total = 0;
        EACH(layer, ITEMS / LANES) sum += layers[layer][i], total += totals[layer];
        if (!IN_PARTS) {
            y[row_at(ys, sequence, head, query) + i] = (T)(seen ? sum / total : 0);
            continue;
        }
        parts[(i + 2) * count] = sum;
        if (i == 0)
            parts[0] = total, parts[count] = seen ? high : INFINITY;
    }
}

/* A sub-group finishes MERGED elements of one query's result, with a lane for each part. An
 * infinite score and no total mark a query that sees no key. */
OP_KERNEL void merge_parts(global T *y, const global ACC *parts, extents all, strides ys,
                           uint value_size, uint count) {
    uint row = get_group_id(0), lane = get_local_id(0) % LANES;
    uint first = (get_group_id(1) * ITEMS + get_local_id(0)) / LANES * MERGED;
    parts += (size_t)row * count * (value_size + 2) + min(lane, count - 1);
    ACC total = parts[0], own = parts[count], high = own, sums[MERGED], result = 0;
    EACH(i, MERGED) sums[i] = parts[(min(first + i, value_size - 1) + 2) * count];
    bool is_blind = own == INFINITY && total == 0;

    COMBINE_LANES(high, fmax, sub_group_shuffle_xor, 1, LANES);
    ACC shrink = exp2(own - high);
    total = lane < count ? total * shrink : 0;
    COMBINE_LANES(total, ADD, sub_group_shuffle_xor, 1, LANES);
    EACH(i, MERGED) {
        ACC sum = lane < count ? sums[i] * shrink : 0;
        COMBINE_LANES(sum, ADD, sub_group_shuffle_xor, 1, LANES);
        result = lane == i ? sum : result;
    }
    y += row_at(ys, row / all.queries / all.heads, row / all.queries % all.heads,
                row % all.queries);
    if (lane < MERGED && first + lane < value_size)
        y[first + lane] = (T)(is_blind ? 0 : result / total);
}
