/* Each group adds up its share of x into sums[group]. One group then adds up those sums. The
 * order of the additions is fixed by n and the number of groups, so results repeat exactly. */
#include "common.cl"

#define TURNS 4 /* loads in flight */

KERNEL void sum(global float *sums, const global floats *x, ulong n) {
    local float parts[SUB_GROUPS];
    float4 total = 0;
    for (index turn = get_group_id(0) * TURNS; turn_start(turn) < n;
         turn += get_num_groups(0) * TURNS) {
        float4 v[TURNS];
        for (int t = 0; t < TURNS; t++)
            v[t] = load4(x, turn_start(turn + t), n, 0);
        total += (v[0] + v[1]) + (v[2] + v[3]);
    }
    float all = group_sum(sum4(total), parts);
    if (get_local_id(0) == 0)
        sums[get_group_id(0)] = all;
}
