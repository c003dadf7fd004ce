/* shares.cl: where the elements of a share lie in the group's matrix.
 *
 * Each run of 32 work-items holds 16 rows for each pair of a share's rows, 8 with the first of the
 * pair and 8 with the second. Four work-items hold a row, and take turns with two columns each.
 * Which four is the target's choice, so that its matrix unit needs no shuffle. The emitters'
 * preludes have the same mapping. */

/* Besides bit 0, the bit of the local id in which the work-items of one row differ. */
uint __row_bit(void) { return __is_metal ? 8 : 2; }

__yields
uint quoin_row(uint r) {
    uint id = __quoin_local_id(0);
    uint of_eight = __is_metal ? (id >> 2 & 4) | (id >> 1 & 3) : id >> 2 & 7;
    return (r >> 1) * (__quoin_group_size(0) >> 1) + (r & 1) * 8 + (id >> 5) * 16 + of_eight;
}

__yields
uint quoin_column(uint j) {
    uint id = __quoin_local_id(0);
    uint of_four = __is_metal ? (id >> 2 & 2) | (id & 1) : id & 3;
    return (j >> 1) * 8 + (j & 1) + of_four * 2;
}

__needs(sub_groups) __yields
float quoin_row_max(float x) {
    x = fmax(x, __quoin_shuffle_xor(x, 1, true));
    return fmax(x, __quoin_shuffle_xor(x, __row_bit(), true));
}

__needs(sub_groups) __yields
float quoin_row_sum(float x) {
    x += __quoin_shuffle_xor(x, 1, true);
    return x + __quoin_shuffle_xor(x, __row_bit(), true);
}
