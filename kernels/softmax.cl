/* The softmax of each row, one group to a row. */
#include "floats.cl"

#define LAYER_NORM 0
#define HAS_WEIGHT 0
#define HAS_BIAS 0
#include "ops/normalize.cl"

KERNEL void softmax(global floats *y, const global floats *x, uint columns) {
    local team_parts parts;
    size_t start = get_group_id(0) * columns;
    normalize_alone((row){TO(y) + start, FROM(x) + start, .n = columns / WIDTH}, parts);
}
