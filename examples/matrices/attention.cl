/* attention.cl: causal attention, for every device. docs/matrices.md explains it.
 *
 * The tensors are [heads][n][HEAD], or have several axes of heads. Along y, launch one group for
 * each ROWS of n. Spread the heads over x and z: up to 16 along x then share a cache. scale is
 * log2(e) / sqrt(HEAD), and scaled scores must stay below 2^24.
 *
 * -D T=half, bfloat or float chooses the type, and -D HEAD=64 or 128 the size of a head. */
#ifndef T
#define T half
#endif
#ifndef HEAD
#define HEAD 64
#endif

#if defined ITEMS
#elif defined __QUOIN_CPU__
#define ITEMS 256
#define ROWS 128
#define KEYS 128
#define STAGES 1
#elif defined __QUOIN_METAL__
/* Local memory is scarce, so long heads and floats get fewer rows. */
#define ROWS (HEAD * sizeof(T) > 128 ? 16 : 32)
#define ITEMS (2 * ROWS)
#define KEYS 16
#define STAGES 1
#elif defined __QUOIN_WARP_GROUPS__
#define ITEMS (HEAD > 64 ? 256 : 128)
#define ROWS (ITEMS / 2)
#define KEYS (256 / (uint)sizeof(T))
#define STAGES 2
#else
#define ITEMS 128
#define ROWS 64
#define KEYS (128 / (uint)sizeof(T))
#define STAGES (HEAD > 64 ? 1 : 2)
#endif

#define R (ROWS * 4 / ITEMS)
#define EACH(i, n) for (uint i = 0; i < (n); i++)

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void
attention(global T *out, const global T *q, const global T *k, const global T *v, float scale) {
    local T QUOIN_PANEL qs[ROWS][HEAD], ks[STAGES][KEYS][HEAD], vs[STAGES][KEYS][HEAD];
    uint head = get_group_id(2) * get_num_groups(0) + get_group_id(0);
    /* The last rows see the most keys, so they start first. */
    uint top = (get_num_groups(1) - 1 - get_group_id(1)) * ROWS;
    uint end = min(top + ROWS, (uint)quoin_shape(q, quoin_rank(q) - 2));

    quoin_fetch(qs, quoin_window(q, head, top, 0));
    for (uint s = 0; s < STAGES && s * KEYS < end; s++) {
        quoin_fetch(ks[s], quoin_window(k, head, s * KEYS, 0));
        quoin_fetch(vs[s], quoin_window(v, head, s * KEYS, 0));
    }
    float o[R][HEAD / 4] = {0}, most[R], total[R] = {0};
    EACH(r, R) most[r] = -FLT_MAX;
    for (uint at = 0, s = 0; at < end; at += KEYS, s = (s + 1) % STAGES) {
        uint next = at + STAGES * KEYS;
        float x[R][KEYS / 4];
        quoin_multiply(x, qs, quoin_transposed(ks[s]));
        if (next < end)
            quoin_fetch(ks[s], quoin_window(k, head, next, 0));
        if (at + KEYS > top)
            EACH(r, R) EACH(j, KEYS / 4) if (at + quoin_column(j) > top + quoin_row(r))
                x[r][j] = -INFINITY;
        EACH(r, R) {
            float high = x[r][0], sum = 0;
            EACH(j, KEYS / 4) high = fmax(high, x[r][j]);
            high = fmax(most[r], quoin_row_max(high) * scale);
            float shrink = native_exp2(most[r] - high);
            EACH(j, KEYS / 4) sum += x[r][j] = native_exp2(x[r][j] * scale - high);
            EACH(j, HEAD / 4) o[r][j] *= shrink;
            total[r] = total[r] * shrink + sum;
            most[r] = high;
        }
        quoin_multiply_add(o, x, vs[s]);
        if (next < end)
            quoin_fetch(vs[s], quoin_window(v, head, next, 0));
    }
    EACH(r, R) {
        float inverse = 1 / quoin_row_sum(total[r]);
        EACH(j, HEAD / 4) o[r][j] *= inverse;
    }
    quoin_store(quoin_window(out, head, top, 0), o);
}
