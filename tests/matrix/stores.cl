#include "common.cl"

/* Each group stores one matrix in every type, a column further right than the group before. */
KERNEL convert(global half *halves, global bfloat *bfloats, global float *floats,
               const global float *in) {
    float x[R][C];
    EACH x[r][j] = in[quoin_row(r) * COLUMNS + quoin_column(j)];
    uint group = get_group_id(0);
    quoin_store(quoin_window(halves, group, 0, group), x);
    quoin_store(quoin_window(bfloats, group, 0, group), x);
    quoin_store(quoin_window(floats, group, 0, group), x);
}
