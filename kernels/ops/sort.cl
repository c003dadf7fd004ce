/* sort.cl: one pass of a stable radix sort, by the byte of the keys at `shift`.
 *
 * Each group has a span of the keys. One launch counts each span's digits, and a scan of the counts,
 * digit by digit, says where each span's keys of each digit begin. A last launch moves them, so no
 * group waits for another. It first sorts each tile in local memory, so that it writes runs.
 *
 *   KEY, VALUE  unsigned integers of their sizes; HAS_VALUES says whether there are values
 *   SIGNED      1 for keys that are signed integers
 *   INFINITE    for real keys, the bits of infinity; otherwise 0 */
#include "base.cl"

#define DIGITS 256 /* and a work-item looks after each */
#define TILE (ITEMS * TURNS)
#define SIGN (KEY)((KEY)1 << (8 * sizeof(KEY) - 1))

/* Of the key as an unsigned integer with the same order. `flip` is 255 for a descending sort. */
uint digit_of(KEY key, uint shift, uint flip) {
    KEY ordered = SIGNED ? key ^ SIGN : key;
#if INFINITE
    KEY magnitude = key & ~SIGN;
    ordered = magnitude > (KEY)INFINITE ? (KEY)-1 : key & SIGN ? SIGN - magnitude : SIGN + magnitude;
#endif
    return ((uint)(ordered >> shift) ^ flip) % DIGITS;
}

OP_KERNEL void count_digits(global uint *counts, const global KEY *keys, uint n, uint span,
                            uint shift, uint flip) {
    local uint seen[DIGITS];
    uint item = get_local_id(0), begin = get_group_id(0) * span, end = min(begin + span, n);
    seen[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint first = begin + item; first < end; first += TILE) {
        KEY loaded[TURNS] = {};
        EACH(t, TURNS) if (first + t * ITEMS < end) loaded[t] = keys[first + t * ITEMS];
        EACH(t, TURNS) if (first + t * ITEMS < end) atomic_inc(&seen[digit_of(loaded[t], shift, flip)]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    counts[item * get_num_groups(0) + get_group_id(0)] = seen[item];
}

/* How many keys of this digit the sub-group has had before this one. Counts them in `seen`. */
uint rank_of(uint digit, local ushort *seen) {
    uint peers = ~0u;
    EACH(bit, 8) {
        bool is_set = digit >> bit & 1;
        uint set = sub_group_ballot(is_set).x;
        peers &= is_set ? set : ~set;
    }
    uint earlier = popcount(peers & ((1u << get_local_id(0) % LANES) - 1)), before = seen[digit];
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    if (earlier == 0)
        seen[digit] = before + popcount(peers);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    return before + earlier;
}

OP_KERNEL void move_keys(global KEY *to_keys, global VALUE *to_values, const global KEY *keys,
                         const global VALUE *values, const global uint *starts, uint n, uint span,
                         uint shift, uint flip) {
    local ushort seen[ITEMS / LANES][DIGITS];
    local uint offsets[DIGITS]; /* from a place in the sorted tile to one in the output */
    local KEY tile_keys[TILE];
    local VALUE tile_values[HAS_VALUES ? TILE : 1];
    uint item = get_local_id(0), sub_group = item / LANES, lane = item % LANES;
    uint begin = get_group_id(0) * span, end = min(begin + span, n);
    uint next = starts[item * get_num_groups(0) + get_group_id(0)];

    for (uint tile = begin; tile < end; tile += TILE) {
        uint first = tile + sub_group * (TURNS * LANES) + lane;
        KEY key[TURNS] = {};
        VALUE value[TURNS] = {};
        uint ranked[TURNS]; /* rank * DIGITS + digit */
        EACH(t, TURNS) if (first + t * LANES < end) key[t] = keys[first + t * LANES];
        EACH(i, DIGITS / LANES) seen[sub_group][i * LANES + lane] = 0;
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        /* What lies past the end takes the last digit, and so the last places. */
        EACH(t, TURNS) {
            uint digit = first + t * LANES < end ? digit_of(key[t], shift, flip) : DIGITS - 1;
            ranked[t] = rank_of(digit, seen[sub_group]) * DIGITS + digit;
        }
        EACH(t, TURNS) if (HAS_VALUES && first + t * LANES < end) value[t] = values[first + t * LANES];
        barrier(CLK_LOCAL_MEM_FENCE);

        uint total = 0;
        EACH(s, ITEMS / LANES) total += seen[s][item];
        uint start = work_group_scan_exclusive_add(total);
        offsets[item] = next - start;
        next += total;
        EACH(s, ITEMS / LANES) {
            uint count = seen[s][item];
            seen[s][item] = start;
            start += count;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        EACH(t, TURNS) {
            uint place = min(seen[sub_group][ranked[t] % DIGITS] + ranked[t] / DIGITS, TILE - 1u);
            tile_keys[place] = key[t];
            if (HAS_VALUES)
                tile_values[place] = value[t];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        EACH(t, TURNS) {
            uint place = t * ITEMS + item;
            KEY sorted = tile_keys[place];
            uint to = min(offsets[digit_of(sorted, shift, flip)] + place, n - 1);
            if (tile + place < end) {
                to_keys[to] = sorted;
                if (HAS_VALUES)
                    to_values[to] = tile_values[place];
            }
        }
    }
}
