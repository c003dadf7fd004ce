/* sort.cl: one pass of a stable radix sort, by the byte of the keys at `shift`.
 *
 * Each group has a tile of the keys. One launch counts each tile's digits, and a scan of the counts,
 * digit by digit, says where each tile's keys of each digit begin. A last launch moves them. It first
 * sorts the tile in local memory, so that it writes runs. Groups that run together write
 * neighbouring runs, which the cache joins.
 *
 *   KEY, VALUE  unsigned integers of their sizes; HAS_VALUES says whether there are values
 *   SIGNED      1 for keys that are signed integers
 *   INFINITE    for real keys, the bits of infinity; otherwise 0 */
#include "base.cl"

#define DIGITS 256 /* and ITEMS is at least that */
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

OP_KERNEL void count_digits(global uint *counts, const global KEY *keys, uint n, uint shift,
                            uint flip) {
    local uint seen[DIGITS];
    uint item = get_local_id(0), first = get_group_id(0) * TILE + item;
    KEY loaded[TURNS] = {};
    EACH(t, TURNS) if (first + t * ITEMS < n) loaded[t] = keys[first + t * ITEMS];
    seen[item % DIGITS] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(t, TURNS) if (first + t * ITEMS < n) atomic_inc(&seen[digit_of(loaded[t], shift, flip)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < DIGITS)
        counts[item * get_num_groups(0) + get_group_id(0)] = seen[item];
}

/* How many keys of this digit the sub-group has had before this one. Counts them in `seen`. */
uint rank_of(uint digit, local ushort *seen) {
    uint others = 0; /* the lanes with another digit */
    EACH(bit, 8) {
        bool is_set = digit & 1u << bit;
        others |= sub_group_ballot(is_set).x ^ (is_set ? ~0u : 0);
    }
    uint earlier = popcount(~others & ((1u << get_local_id(0) % LANES) - 1)), before = seen[digit];
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    if (earlier == 0)
        seen[digit] = before + popcount(~others);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    return before + earlier;
}

OP_KERNEL void move_keys(global KEY *to_keys, global VALUE *to_values, const global KEY *keys,
                         const global VALUE *values, const global uint *starts, uint n, uint shift,
                         uint flip) {
    local ushort seen[ITEMS / LANES][DIGITS];
    local uint offsets[DIGITS]; /* from a place in the sorted tile to one in the output */
    local KEY tile_keys[TILE];
    local VALUE tile_values[HAS_VALUES ? TILE : 1];
    uint item = get_local_id(0), sub_group = item / LANES, lane = item % LANES;
    uint tile = get_group_id(0) * TILE, first = tile + sub_group * (TURNS * LANES) + lane;
    uint digit = item % DIGITS, next = starts[digit * get_num_groups(0) + get_group_id(0)];

    KEY key[TURNS] = {};
    uint ranked[TURNS]; /* rank * DIGITS + digit */
    EACH(t, TURNS) if (first + t * LANES < n) key[t] = keys[first + t * LANES];
    EACH(i, DIGITS / LANES) seen[sub_group][i * LANES + lane] = 0;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    /* What lies past the end takes the last digit, and so the last places. */
    EACH(t, TURNS) {
        uint own = digit_of(key[t], shift, flip) | (first + t * LANES < n ? 0 : DIGITS - 1);
        ranked[t] = rank_of(own, seen[sub_group]) * DIGITS + own;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint total = 0;
    EACH(s, ITEMS / LANES) total += seen[s][digit];
    uint start = work_group_scan_exclusive_add(total);
    if (item < DIGITS) {
        offsets[item] = next - start;
        EACH(s, ITEMS / LANES) {
            uint count = seen[s][item];
            seen[s][item] = start;
            start += count;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint places[TURNS];
    EACH(t, TURNS) {
        places[t] = min(seen[sub_group][ranked[t] % DIGITS] + ranked[t] / DIGITS, TILE - 1u);
        tile_keys[places[t]] = key[t];
    }
#if HAS_VALUES
    VALUE value[TURNS] = {};
    EACH(t, TURNS) if (first + t * LANES < n) value[t] = values[first + t * LANES];
    EACH(t, TURNS) tile_values[places[t]] = value[t];
#endif
    barrier(CLK_LOCAL_MEM_FENCE);

    EACH(t, TURNS) {
        uint place = t * ITEMS + item;
        KEY sorted = tile_keys[place];
        uint to = min(offsets[digit_of(sorted, shift, flip)] + place, n - 1);
        if (tile + place < n) {
            to_keys[to] = sorted;
            if (HAS_VALUES)
                to_values[to] = tile_values[place];
        }
    }
}
