/* Kernels that show what a GPU does with its header and its control block. `started` is in host
 * memory, and `out` starts as zeros. */
#define KERNEL(name) kernel void name(global uint *out, volatile global uint *started, uint n)

/* Adds, so that a work-item which runs twice shows. */
KERNEL(ids) {
    uint at = 0, value = 1;
    for (int axis = 2; axis >= 0; axis--) {
        uint width = get_num_groups(axis) * get_local_size(axis);
        at = at * width + get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
        value = value * 1021 + get_global_id(axis);
    }
    out[at] += value;
}

/* Short enough for CUDA to coarsen. Work-item n goes out of bounds. */
KERNEL(light) {
    uint id = get_global_id(0);
    out[id == n ? ~0u : id] += id + 1;
}

/* The same, with an index whose offset could overflow. */
KERNEL(light_wide) {
    uint id = get_global_id(0);
    out[id + (id == n ? (ulong)n << 32 : 0)] += id + 1;
}

KERNEL(count_groups) {
    if (get_local_id(0) == 0)
        atomic_inc(out);
}

/* Each group takes a time in proportion to n. */
KERNEL(slow_groups) {
    uint x = get_local_id(0);
    if (get_global_id(0) == 0)
        *started = 1;
    for (uint i = 0; i < n; i++)
        x = x * x + i;
    if (get_local_id(0) == 0)
        atomic_inc(out);
    out[1 + get_local_id(0)] = x;
}

/* On CUDA, such a loop looks for a cancellation in place of its group. */
KERNEL(brief_groups) {
    uint x = 0;
#pragma unroll 1
    for (uint i = 0; i * 2 < n; i++)
        x += *started;
    if (get_local_id(0) == x)
        atomic_inc(out);
}

KERNEL(nested_groups) {
    uint x = 0;
    for (uint i = 0; i < n; i++)
        for (uint j = 0; j < n; j++)
            x += *started;
    if (get_local_id(0) == x)
        atomic_inc(out);
}

KERNEL(walk) {
    uint steps = 1;
    for (uint at = out[1]; at; at = out[at])
        steps++;
    out[0] = steps;
}

/* Each loop has n + id trips, and steps x once in each. Its counter comes near an end of its type. */
#define COUNT(...) \
    x = 0; \
    __VA_ARGS__ x = x * 3 + 1; \
    *out = x; \
    out += get_global_size(0);

KERNEL(trips) {
    uint x, t = n + get_global_id(0), step = get_global_size(0);
    out += get_global_id(0);
    COUNT(for (uint i = 0; i < t; i++))
    COUNT(for (int i = -7; i <= (int)t - 8; i++))
    COUNT(for (uint i = 0; i + 1 <= t; i++))
    COUNT(for (uint i = t; i > 0; i--))
    COUNT(for (int i = t - 1; i >= 0; i--))
    COUNT(for (uint i = 5 - t; i != 5; i++))
    COUNT(for (ulong i = t; i != 0; i--))
    COUNT(for (int i = INT_MAX - 3 * t; i < INT_MAX - (int)(n & 1); i += 3))
    COUNT(for (long i = LONG_MIN + 5L * t; i > LONG_MIN + (n & 3); i -= 5))
    COUNT(for (ulong i = 0; i < (ulong)t << 40; i += 1UL << 40))
    COUNT(for (int i = 0; i < (size_t)t; i++))
    COUNT(for (uint i = 0; i < t * step; i += step))
    COUNT(for (uint i = 0; i * 4 + 3 < t * 4; i++))
    COUNT(for (uint i = 0; i < 2 * t + 1; i++) if (i == t) break; else)
    COUNT(for (uint i = 0; i < 2 * t; i++) if (i % 2) continue; else)
    COUNT(for (uint i = 0; i < t; i++) for (uint j = step; j < get_local_size(0) + 1; j++))
    COUNT(for (uint i = step; i < get_local_size(0) + 1; i++) for (uint j = 0; j < t; j++))
}

/* Each trip moves every value along by one work-item. */
KERNEL(trips_together) {
    local uint values[2][64];
    uint id = get_local_id(0), x = id;
    for (uint i = 0; i < n; i++) {
        values[i % 2][id] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        x = values[i % 2][(id + 1) % 64] + 1;
    }
    out[id] = x;
}

/* ---- Endless, since an odd x stays odd when n is 0 ---- */

uint start(volatile global uint *started) {
    if (get_local_id(0) == 0)
        *started = 1;
    return 2 * get_local_id(0) + 1;
}

/* Without checks, this crashes unless x is 0. */
void finish(global uint *out, uint x) {
    out[(ulong)x << 38] = 1;
}

KERNEL(idle) {
    start(started);
    for (;;) {
    }
}

KERNEL(arithmetic) {
    uint x = start(started);
    while (x)
        x = x * 3 + n;
    finish(out, x);
}

#define COUNTED(name, ...) \
    KERNEL(name) { \
        uint x = start(started); \
        for (__VA_ARGS__) \
            x = x * x * x + n; \
        finish(out, x); \
    }

COUNTED(counts_far, ulong i = 0; i < (ulong)n - 1; i++)
COUNTED(counts_away, ulong i = 1; i != n; i++)
COUNTED(strides_far, size_t i = get_global_id(0); i < (ulong)n - 1; i += get_global_size(0))
COUNTED(stands_still, int i = 0; i < n + 5; i += n)
COUNTED(wraps_at_limit, uint i = n - 5; i <= n - 1; i++)
COUNTED(wraps_past_limit, uint i = n - 9; i < n - 1; i += 16)
COUNTED(wraps_below_zero, uint i = n + 5; i >= n; i--)
COUNTED(wraps_when_widened, int i = INT_MAX - n - 5; i < (long)n + INT_MAX + 5; i++)
COUNTED(doubles_to_zero, uint i = 1; i < n - 1; i *= 2)

KERNEL(counted_nest) {
    uint x = start(started);
    for (ulong i = 0; i < (ulong)n - 1; i++)
        for (uint j = 0; j < n + 50; j++)
            x = x * x * x + n;
    finish(out, x);
}

/* Large enough, and called often enough, to stay a function. */
#define TEN(x) x x x x x x x x x x
uint spin(uint x, uint n) {
    while (x) {
        TEN(TEN(x = x * x * x + n;))
    }
    return 1;
}

KERNEL(calls) {
    uint x = start(started);
    finish(out, spin(x, n) + spin(x + 2, n) + spin(x + 4, n) + spin(x + 6, n) - 4);
}

KERNEL(barriers) {
    local uint shared;
    uint x = start(started);
    while (x) {
        if (get_local_id(0) == 0)
            shared = x * 3 + n;
        barrier(CLK_LOCAL_MEM_FENCE);
        x = shared;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    finish(out, x);
}

KERNEL(counted_barriers) {
    local uint shared;
    uint x = start(started);
    for (ulong i = 0; i < (ulong)n - 1; i++) {
        if (get_local_id(0) == 0)
            shared = x * 3 + n;
        barrier(CLK_LOCAL_MEM_FENCE);
        x = shared;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    finish(out, x);
}

/* The others wait at a barrier for one work-item's result. */
KERNEL(straggler) {
    local uint result;
    uint x = start(started);
    if (get_local_id(0) == 37) {
        for (result = x; x; result = x)
            x = x * 3 + n;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    finish(out, result);
}

#ifdef cl_khr_subgroups
KERNEL(votes) {
    uint x = start(started);
    while (sub_group_any(x))
        x = sub_group_reduce_max(x) * 3 + n;
    finish(out, x);
}

/* The other lanes wait for one lane's result. */
KERNEL(straggling_lane) {
    uint x = start(started);
    while (get_sub_group_local_id() == 5 && x)
        x = x * 3 + n;
    finish(out, sub_group_broadcast(x, 5));
}
#endif

/* As many buffers as Metal allows, with `out`. */
#define NINE(X, p) X(p##1) X(p##2) X(p##3) X(p##4) X(p##5) X(p##6) X(p##7) X(p##8) X(p##9)
#define PARAMETER(name) , global const uint *name
#define TERM(name) +*name
kernel void many_buffers(global uint *out NINE(PARAMETER, a) NINE(PARAMETER, b) NINE(PARAMETER, c),
                         uint n) {
    out[n] = 1 NINE(TERM, a) NINE(TERM, b) NINE(TERM, c);
}
