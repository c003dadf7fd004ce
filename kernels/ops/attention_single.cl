/* attention_single.cl: a group takes one query, as in decoding against a cache. Each team takes KEYS
 * keys at a time, and has a running softmax of its own. They are merged at the end.
 *
 * With -D IN_PARTS=1, the keys are cut into parts along the grid's y. Each leaves its sums, its total
 * and its greatest score in `parts`, and merge_parts finishes them. */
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
    HELD(T) asked[TURNS];
    load_row(asked, q + row_at(qs, sequence, head, query), key_size / WIDTH, true);

    ACC sums[TURNS][WIDTH] = {}, most = LOWEST, total = 0;
    for (uint first = begin; first < end; first += TEAMS * KEYS) {
        HELD(T) keys[KEYS][TURNS], values[KEYS][TURNS];
        EACH(j, KEYS) {
            uint at = first + j * TEAMS + item / TEAM, shared = head / all.sharing;
            load_row(keys[j], k + row_at(ks, sequence, shared, at), key_size / WIDTH, at < end);
            load_row(values[j], v + row_at(vs, sequence, shared, at), value_size / WIDTH, at < end);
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

    parts += ((size_t)row * get_num_groups(1) + get_group_id(1)) * (value_size + 2);
    for (uint i = item; i < min(value_size, (uint)SIZE); i += ITEMS) {
        ACC sum = 0;
        total = 0;
        EACH(layer, ITEMS / LANES) sum += layers[layer][i], total += totals[layer];
        if (!IN_PARTS) {
            y[row_at(ys, sequence, head, query) + i] = (T)(seen ? sum / total : 0);
            continue;
        }
        parts[i] = sum;
        if (i == 0)
            parts[value_size] = total, parts[value_size + 1] = seen ? high : INFINITY;
    }
}

/* A group takes one query, of at most LANES parts. An infinite score marks one that sees no key. */
OP_KERNEL void merge_parts(global T *y, const global ACC *parts, extents all, strides ys,
                           uint value_size, uint count) {
    uint row = get_group_id(0), lane = get_local_id(0) % LANES, query = row % all.queries;
    y += row_at(ys, row / all.queries / all.heads, row / all.queries % all.heads, query);
    parts += (size_t)row * count * (value_size + 2);
    const global ACC *own = parts + min(lane, count - 1) * (value_size + 2) + value_size;
    ACC high = sub_group_reduce_max(own[1]), shrink = lane < count ? exp2(own[1] - high) : 0;
    ACC total = sub_group_reduce_add(own[0] * shrink);
    bool is_blind = high == INFINITY && own[0] == 0;
    is_blind = sub_group_all(is_blind);
    for (uint first = 0; first < value_size; first += ITEMS) {
        uint i = first + get_local_id(0);
        ACC sum = 0, loaded[LANES] = {};
        EACH(part, LANES) if (part < count && i < value_size)
            loaded[part] = parts[part * (value_size + 2) + i];
        EACH(part, LANES) sum += loaded[part] * sub_group_broadcast(shrink, part);
        if (i < value_size)
            y[i] = (T)(is_blind ? 0 : sum / total);
    }
}
