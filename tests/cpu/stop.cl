/* Kernels that run until they are stopped. `words` starts as zeros. */
enum { STARTED, ZERO, COUNT, RESULT };

#define KERNEL(name) kernel void name(volatile global uint *words)

/* Gives 0, which the compiler cannot know. */
uint start(volatile global uint *words) {
    words[STARTED] = 1;
    return words[ZERO];
}

/* Crashes unless the loop before it ran to its end. */
void finish(volatile global uint *words, uint zero) {
    words[RESULT + ((ulong)zero << 40)] = 1;
}

KERNEL(idle) {
    start(words);
    for (;;) {
    }
}

KERNEL(arithmetic) {
    uint x = 1, step = start(words);
    while (x)
        x = x * 3 + step;
    finish(words, x);
}

KERNEL(divergent) {
    uint id = get_local_id(0), x = id == 37 ? 1 : 2 * id, step = start(words);
    for (uint row = 0; row < id; row++)
        while (x)
            x = x * (id == 37 ? 3 : 2) + step;
    if (id == 37)
        finish(words, x);
}

KERNEL(counted) {
    uint x = 1, step = start(words);
    for (ulong i = 0, limit = ~(ulong)step; i < limit; i++)
        x = x * 3 + step;
    finish(words, x);
}

/* It looks counted, but the counter is set back. */
KERNEL(set_back) {
    uint x = 1, step = start(words);
    for (int i = 0, limit = step + 100; i < limit; i++) {
        x = x * 3 + step;
        if (i == 50 + step)
            i = 0;
    }
    finish(words, x);
}

#define TIMES(i) for (int i = 0; i < 100; i++)

KERNEL(short_nest) {
    uint x = 1, step = start(words);
    TIMES(a) TIMES(b) TIMES(c) TIMES(d) TIMES(e) TIMES(f) TIMES(g) x = x * x * x + step;
    finish(words, x);
}

/* Large enough, and called often enough, to stay a function. */
#define MIX(x) (x = x * x * x + step, x = x * 3 + step, x = x * 5 + step, x = x * x + step)
#define MIX4(x) (MIX(x), MIX(x), MIX(x), MIX(x))

uint spin(uint x, uint step) {
    while (x)
        MIX4(x), MIX4(x), MIX4(x), MIX4(x);
    return 1;
}

KERNEL(calls) {
    uint step = start(words), x = 2 * get_local_id(0) + 1;
    finish(words, spin(x, step) + spin(x + 2, step) + spin(x + 4, step) + spin(x + 6, step) +
                      spin(x + 8, step) + spin(x + 10, step) - 6);
}

KERNEL(barriers) {
    uint x = 1, step = start(words);
    for (; x; x = x * 3 + step)
        barrier(CLK_LOCAL_MEM_FENCE);
    finish(words, x);
}

/* The compiler cannot tell that all the work-items agree. */
KERNEL(divergent_barriers) {
    uint x = 2 * get_local_id(0) + 1, step = start(words);
    for (; x; x = x * 3 + step)
        barrier(CLK_LOCAL_MEM_FENCE);
    finish(words, x);
}

KERNEL(sub_groups) {
    uint x = 2 * get_local_id(0) + 1, step = start(words);
    while (sub_group_any(x))
        x = sub_group_reduce_max(x) * 3 + step;
    finish(words, x);
}

KERNEL(tiles) {
    local float sums[256];
    local half zeros[256];
    for (uint i = get_local_id(0); i < 256; i += get_local_size(0))
        zeros[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    quoin_tile_c sum = quoin_tile_fill(0);
    for (uint x = 1, step = start(words); x; x = x * 3 + step)
        sum = quoin_tile_mad(quoin_tile_load_a(zeros, 16), quoin_tile_load_b(zeros, 16), sum);
    quoin_tile_store(sums, 16, sum);
    finish(words, sums[0]);
}

/* These end by themselves. */

kernel void sum_range(global long *sums, long first, long end) {
    for (int i = first, limit = end; i < limit; i++)
        sums[0] += i;
    for (uint i = first, limit = end; i < limit; i++)
        sums[1] += i;
    for (long i = first; i < end; i++)
        sums[2] += i;
}

KERNEL(count_items) {
    atomic_inc(&words[COUNT]);
}

KERNEL(count_in_short_loop) {
    for (int i = 0; i < 5000; i++)
        atomic_inc(&words[COUNT]);
}

KERNEL(count_between_barriers) {
    for (int i = 0; i < 5000; i++) {
        atomic_inc(&words[COUNT]);
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
