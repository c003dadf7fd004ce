/* Kernels for test_emitted.c, which reads their MSL, and test_values.c, which runs some. */

/* ---- Loops that Apple's compiler may get wrong, and their harmless neighbours ---- */

kernel void sum_in_buffer(global float *total, global const float *x, int n) {
    for (int i = 0; i < n; i++)
        total[get_global_id(0)] += x[i];
}

kernel void row_of_sums_in_buffer(global float *total, global const float *x, int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            total[j] += x[i * n + j];
}

kernel void sum_after_store(global float *total, global const float *x, int n) {
    total[1] = 0;
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += i & 1 ? x[i] : 1;
    total[0] = sum;
}

kernel void sum_in_array(global float *total, global const float *x, int n) {
    float sums[4] = {0};
    total[1] = 0;
    for (int i = 0; i < n; i++)
        sums[n & 3] += x[i];
    total[0] = sums[n >> 2 & 3];
}

kernel void sum_in_local(global float *total, global const float *x, int n, local float *sums) {
    total[1] = 0;
    for (int i = 0; i < n; i++)
        sums[get_local_id(0)] += x[i];
    total[0] = sums[0];
}

kernel void sum_for_each_row(global float *total, global const float *x, int n) {
    for (int row = 0; row < n; row++) {
        float sum = 0;
        for (int i = 0; i < n; i++)
            sum += x[row * n + i];
        total[row] = sum;
    }
}

kernel void count_after_store(global int *total, global const float *x, int n) {
    total[1] = 0;
    int count = 0;
    for (int i = 0; i < n; i++)
        if (x[i] > 0)
            count++;
    total[0] = count;
}

kernel void sum_a_trip_late(global float *total, global const float *x, int n) {
    total[1] = 0;
    float sum = 0, next = 0;
    for (int i = 0; i < n; i++) {
        sum += next;
        next = x[i];
    }
    total[0] = sum;
}

kernel void reads_ahead(global float *y, global const float *x, int n) {
    float next = 0;
    for (int i = 0; i < n; i++) {
        y[i] = next;
        if (i + 1 < n)
            next = x[i];
    }
}

kernel void sum_before_store(global float *total, global const float *x, int n) {
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i];
    total[0] = sum;
}

kernel void streams(global float *y, global const float *x, int n) {
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) {
        float scaled = x[i];
        if (i & 1)
            scaled *= 2;
        y[i] += scaled;
    }
}

#define FILL(name, words) \
    kernel void name(global uint *out, uint k) { \
        uint table[words] = {0}; \
        _Pragma("nounroll") for (uint i = 0; i < 30; i++) table[i] = i + k; \
        *out = table[k]; \
    }
FILL(fill_32, 32)
FILL(fill_33, 33)
FILL(fill_252, 252)
FILL(fill_253, 253)

kernel void may_miss_its_barrier(global int *x, int n) {
    for (int i = 0; n != i; i += 2)
        if (n & 4)
            barrier(CLK_LOCAL_MEM_FENCE);
    x[n] = 0;
}

/* ---- Order ---- */

kernel void adds(global int *y, global const int *a, global const int *b, global const short *c) {
    size_t i = get_global_id(0);
    y[i] = a[i] + 1;
    y[i] += a[i] + b[i] + c[2 * i];
}

#define FENCED(name, flags) \
    kernel void name(global int *y, global const int *x) { \
        local int cells[64]; \
        cells[get_local_id(0)] = *x; \
        mem_fence(flags); \
        *y = cells[0]; \
    }
FENCED(local_fence, CLK_LOCAL_MEM_FENCE)
FENCED(global_fence, CLK_GLOBAL_MEM_FENCE)

/* ---- Arithmetic ---- */

kernel void arithmetic(global float *out, float a, float b, float c) {
    local float part;
    part = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&part, 0.5f);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(out, part);
    float product = a * b;
    out[1] = product + c;
    out[2] = a * b + c;
}

/* Each loop has a step that is no power of two, and counts its trips. */
kernel void steps(global uint *trips, long n) {
    uint counts[4] = {0};
    for (int i = 0; i < (int)n; i += 3)
        counts[0]++;
    for (int i = n; i > 0; i -= 7)
        counts[1]++;
    for (long i = 0; i < n << 40; i += 5L << 40)
        counts[2]++;
    for (uint i = 0; i < (uint)n << 16; i += 11 << 16)
        counts[3]++;
    vstore4((uint4)(counts[0], counts[1], counts[2], counts[3]), 0, trips);
}

/* ---- Checks ---- */

typedef struct {
    int first, second, third;
} triple;

kernel void edges(global int *out, global const int *in, local uchar *bytes, int form, long i) {
    if (form == 0) {
        *out = in[i];
    } else if (form == 1) {
        *out = ((global const triple *)in)[(int)i].second;
    } else if (form == 2) {
        *out = ((global const triple *)in)[i].second;
    } else if (form == 3) {
        *out = vload3(0, in + i).z;
    } else {
        vstore4((uchar4)(1, 2, 3, 4), 0, bytes + i);
        *out = bytes[i + 3];
    }
}

kernel void far_item(global int *out, global const int *in) {
    *out = in[get_global_id(0)];
}

#ifdef __QUOIN_TILES__

kernel void tile_edges(global float *c, int form, long i, uint stride) {
    if (form == 0)
        quoin_tile_store(c + i, stride, quoin_tile_fill(1));
    else
        quoin_tile_store(c + (int)i, stride, quoin_tile_fill(1));
}

/* c = a times its transpose, plus the same of b. The variables start as tiles of zeros. */
kernel void both_formats(global float *c, global const half *a, global const bfloat *b, int one) {
    quoin_tile_a zeros[1] = {}, halves = zeros[0], bfloats = zeros[0];
    quoin_tile_c sum = quoin_tile_fill(0);
    for (int trip = 0; trip <= one; trip++) {
        sum = quoin_tile_mad(halves, quoin_tile_load_b_transposed(a, 16), sum);
        sum = quoin_tile_mad(bfloats, quoin_tile_load_b_transposed(b, 16), sum);
        halves = quoin_tile_load_a(a, 16);
        bfloats = quoin_tile_load_a(b, 16);
    }
    quoin_tile_store(c, 16, sum);
}

#endif
