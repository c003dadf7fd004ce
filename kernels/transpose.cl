/* y (columns x rows) is the transpose of x (rows x columns). A group takes a square of 64. */
#include "floats.cl"
#include "ops/convert.cl"

KERNEL void transpose(global floats *y, const global floats *x, uint rows, uint columns) {
    local band_of_rows staged;
    transpose_square(TO(y), FROM(x), rows, columns, rows, columns, get_group_id(0), staged);
}
