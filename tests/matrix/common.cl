/* common.cl: what the kernels of this folder have in common. The host defines T, ITEMS, ROWS and
 * COLUMNS. */
#define R (ROWS * 4 / ITEMS)
#define C (COLUMNS / 4)
#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
#define EACH_OF(columns) \
    for (uint r = 0; r < R; r++) \
        for (uint j = 0; j < (columns) / 4; j++)
#define EACH EACH_OF(COLUMNS)

/* As model_numbered. */
float numbered(uint r, uint j) {
    return ((int)((quoin_row(r) * 517 + quoin_column(j) * 1031) & 8191) - 4096) * 0.0625f;
}
