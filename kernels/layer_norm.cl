/* (x - mean) / deviation * weight + bias for each row, one group to a row. */
#include "floats.cl"

#define LAYER_NORM 1
#define HAS_WEIGHT 1
#define HAS_BIAS 1
#include "ops/normalize.cl"

KERNEL void layer_norm(global floats *y, const global floats *x, const global floats *weight,
                       const global floats *bias, uint columns, float epsilon) {
    local team_parts parts;
    size_t start = get_group_id(0) * columns;
    normalize_alone(
        (row){TO(y) + start, FROM(x) + start, FROM(weight), FROM(bias), columns / WIDTH, epsilon},
        parts);
}
