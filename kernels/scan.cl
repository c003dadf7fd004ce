/* The inclusive prefix sum of x, in pieces of 4,096 elements, one group to a piece.
 *
 * A launch scans one wave of pieces, and adds up each piece of the next wave. That leaves the
 * next wave in the cache, so x comes from memory once, and no group waits for another: results
 * repeat exactly, on any device. totals[0] is the sum of all earlier waves, and totals[1 + g] the
 * sum of this wave's piece g; next_totals takes the same for the next wave. */
#include "common.cl"

#define TURNS 4
#define PIECE (TURNS * GROUP_ITEMS * 4)

/* Each sub-group has a run of the piece to itself. */
index start_in(index piece, int turn) {
    uint run = get_sub_group_id() * TURNS + turn;
    return piece * PIECE + (run * SUB_GROUP_ITEMS + get_sub_group_local_id()) * 4;
}

void load_piece(float4 *v, const global floats *x, index piece, ulong n) {
    for (int t = 0; t < TURNS; t++)
        v[t] = load4(x, start_in(piece, t), n, 0);
}

void store_total(global float *totals, const float4 *v, local float *parts) {
    float total = group_sum(sum4((v[0] + v[1]) + (v[2] + v[3])), parts);
    if (get_local_id(0) == 0)
        totals[1 + get_group_id(0)] = total;
}

/* Prepares the totals of the first wave. */
KERNEL void scan_begin(global float *totals, const global floats *x, ulong n) {
    local float parts[SUB_GROUPS];
    float4 v[TURNS];
    load_piece(v, x, get_group_id(0), n);
    store_total(totals, v, parts);
    if (get_global_id(0) == 0)
        totals[0] = 0;
}

KERNEL void scan(global floats *y, global float *next_totals, const global floats *x,
                 const global float *totals, ulong n, uint first_piece) {
    local float earlier_parts[SUB_GROUPS], next_parts[SUB_GROUPS], runs[SUB_GROUPS];
    uint group = get_group_id(0), groups = get_num_groups(0);
    index piece = (index)first_piece + group;
    float4 v[TURNS], next[TURNS];
    load_piece(v, x, piece, n);
    load_piece(next, x, piece + groups, n);

    float earlier = 0;
    for (uint i = get_local_id(0); i <= group; i += GROUP_ITEMS)
        earlier += totals[i];

    float run = 0;
    for (int t = 0; t < TURNS; t++) {
        v[t].y += v[t].x;
        v[t].z += v[t].y;
        v[t].w += v[t].z;
        v[t] += run + sub_group_scan_exclusive_add(v[t].w);
        run = sub_group_broadcast(v[t].w, SUB_GROUP_ITEMS - 1);
    }
    if (get_sub_group_local_id() == 0)
        runs[get_sub_group_id()] = run;
    earlier = group_sum(earlier, earlier_parts); /* its barrier also publishes the runs */
    if (group == groups - 1 && get_local_id(0) == 0)
        next_totals[0] = earlier + totals[groups];

    float before = 0;
    for (uint i = 0; i < SUB_GROUPS; i++)
        before += i < get_sub_group_id() ? runs[i] : 0;
    for (int t = 0; t < TURNS; t++)
        store4(y, start_in(piece, t), n, earlier + (before + v[t]));
    store_total(next_totals, next, next_parts);
}
