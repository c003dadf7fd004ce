/* Each group adds up its share of x into sums[group]. One group then adds up those sums. */
#include "floats.cl"

#define HOW SUM
#define IDENTITY 0
#include "ops/reduce.cl"

KERNEL void sum(global float *sums, const global floats *x, ulong n) {
    local partial parts[SUB_GROUPS];
    partial all = reduce_span(FROM(x), get_group_id(0) * (TEAM * TURNS), n / WIDTH,
                              get_num_groups(0) * (TEAM * TURNS), parts);
    if (get_local_id(0) == 0)
        sums[get_group_id(0)] = all.value;
}
