/* tile_plan.c: on CUDA, estimates the time of each tile with each number of parts, and takes the
 * least. It does not time them, since the winner, and so the order of the sums, could then differ
 * from one run to the next.
 *
 * A multiprocessor runs its groups in waves. Each step of 64 along the depth costs a wave some
 * latency, and each group some work. The figures are a least-squares fit to 70 shapes on an H200.
 * Those of the narrowest tile for 16 bits are estimates, checked on 121 shapes on an H100.
 */
#include "tile_plan.h"

#include <string.h>

enum { STEP = 64, FEW_COLUMNS = 32, MEMOS = 16, CACHED_BYTES = 24 << 20 };

typedef struct tile {
    uint16_t rows, columns, stages;
    uint16_t resident; /* groups on a multiprocessor */
    uint16_t latency_ns, ends_ns;
    uint16_t work_ns[2]; /* with b as it is, and transposed */
} tile;

static const tile for_few_columns[] = {
    {64, 16, 16, 1, 56, 1016, {97, 97}},
    {64, 32, 16, 1, 48, 1616, {131, 131}},
    {128, 16, 5, 2, 177, 670, {178, 178}},
    {0},
};

static const tile for_16_bits[] = {
    {64, 32, 16, 1, 80, 1400, {150, 58}}, /* see search */
    {64, 64, 12, 1, 57, 1253, {143, 143}},
    {64, 64, 6, 2, 156, 529, {98, 98}},
    {64, 128, 8, 1, 103, 1797, {138, 138}},
    {64, 128, 4, 2, 257, 1000, {107, 107}},
    {128, 128, 6, 1, 226, 2514, {198, 198}},
    {128, 128, 3, 2, 339, 1496, {209, 209}},
    {128, 192, 4, 1, 336, 2476, {225, 225}},
    {128, 256, 4, 1, 403, 3778, {303, 303}},
    {0},
};

static const tile for_floats[] = {
    {16, 64, 3, 7, 1376, 0, {359, 403}},
    {32, 64, 2, 8, 1642, 312, {645, 679}},
    {32, 64, 3, 6, 1770, 343, {538, 598}},
    {64, 128, 2, 4, 2265, 1469, {2567, 2542}},
    {64, 128, 3, 3, 2239, 1680, {2251, 2745}},
    {64, 192, 2, 3, 3421, 2152, {3792, 3269}},
    {128, 128, 2, 2, 2581, 3810, {5125, 4617}},
    {128, 256, 4, 1, 7934, 9784, {5100, 3643}},
    {0},
};

/* Many stages are joined into deeper steps, and a span of whole ones is copied fastest. */
static size_t span_for(const tile *t, size_t depth, size_t parts) {
    size_t step = STEP * (size_t)(t->stages >= 12 ? 4 : t->stages >= 6 ? 2 : 1);
    return quoin_cover(depth, parts * step) * step;
}

static double estimate_ns(const quoin_tile_job *job, const tile *t, size_t span, size_t units) {
    size_t parts = quoin_cover(job->k, span);
    size_t groups =
        quoin_cover(job->m, t->rows) * quoin_cover(job->n, t->columns) * job->matrices * parts;
    size_t most = quoin_cover(groups, units);
    double steps = (double)quoin_least(span, job->k) / STEP;
    double load = ((double)most + (double)groups / (double)units) / 2;
    double time = (double)quoin_cover(most, t->resident) * steps * t->latency_ns +
                  load * (t->ends_ns + steps * t->work_ns[job->b_is_turned]);
    /* Factors that miss the cache come at about 32 bytes a nanosecond for each multiprocessor. */
    double bytes = (double)(job->m + job->n) * (double)(job->k * job->matrices * job->element_size);
    double from_memory = bytes > CACHED_BYTES ? bytes / 32 / (double)units + 2000 + time / 20 : 0;
    double sums = (double)(job->m * job->n * job->matrices) * (double)parts;
    double adding = job->element_size == 2 ? 1320 + sums / 320 : 910 + sums / 690;
    return (time > from_memory ? time : from_memory) + (parts > 1 ? adding : 0);
}

static quoin_tile_plan search(const quoin_tile_job *job, size_t units) {
    static const size_t counts[] = {1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256};
    const tile *t = job->element_size > 2   ? for_floats
                    : job->n <= FEW_COLUMNS ? for_few_columns
                                            : for_16_bits;
    /* The narrowest tile rereads the left factor most, and is slowest to fill missing rows. */
    if (t == for_16_bits && (job->m > job->n || job->m % t->rows))
        t++;
    quoin_tile_plan best = {0};
    for (double least = 0; t->rows; t++)
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
            size_t span = span_for(t, job->k, counts[i]);
            double time = estimate_ns(job, t, span, units);
            if (!best.rows || time < least) {
                best = (quoin_tile_plan){t->rows, t->columns, t->stages, span};
                least = time;
            }
        }
    return best;
}

/* A search takes as long as a small product does, so each thread remembers its latest ones. */
static quoin_tile_plan recall(const quoin_tile_job *job, size_t units) {
    static _Thread_local struct memo {
        quoin_tile_job job;
        size_t units;
        quoin_tile_plan plan;
    } memos[MEMOS];
    uint64_t hash = ((job->m * 31 + job->n) * 31 + job->k) * UINT64_C(0x9e3779b97f4a7c15);
    struct memo *memo = &memos[(hash >> 56) % MEMOS];
    if (memo->units != units || memcmp(&memo->job, job, sizeof *job) != 0)
        *memo = (struct memo){*job, units, search(job, units)};
    return memo->plan;
}

quoin_tile_plan quoin_tiles_plan(const quoin_op *op, const quoin_tile_job *job) {
    if (op->on_cuda)
        return recall(job, op->device->compute_units);
    size_t side = op->on_cpu ? 128 : 64;
    quoin_tile_plan plan = {quoin_power_within(job->m, 32, side),
                            quoin_power_within(job->n, 64, side), 1, job->k};
    /* Parts of at least 1,024 serve a product whose tiles would leave units idle. */
    size_t tiles = quoin_cover(job->m, plan.rows) * quoin_cover(job->n, plan.columns);
    size_t parts = quoin_least(op->device->compute_units / (tiles * job->matrices), job->k / 1024);
    plan.span = quoin_cover(job->k, quoin_greatest(parts, 1) * STEP) * STEP;
    return plan;
}
