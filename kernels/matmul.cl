/* c (m x n) = a (m x k) times b (k x n), all row-major floats. A group computes a square of 128. */
#define FUNCTIONS_ONLY
#include "ops/product_blocks.cl"

kernel __attribute__((reqd_work_group_size(BLOCK_ITEMS, 1, 1))) void
matmul(global element *c, const global element *a, const global element *b, uint m, uint n, uint k) {
    local slices staged;
    multiply_square(c, a, b, m, n, k, get_group_id(0), &staged);
}
