/* Kernels as people write them. Each has the array `a`, an output, and two numbers. */
#define KERNEL(name) kernel void name(global const int *a, global int *out, int w, int h)

KERNEL(guarded) {
    size_t i = get_global_id(0);
    if (i < w)
        out[0] = a[i];
}

KERNEL(neighbours) {
    int i = get_global_id(0), x = i % w, y = i / w;
    if (x > 0 && x < w - 1 && y > 0 && y < h - 1)
        out[0] = a[i - w - 1] + a[i + w + 1];
}

KERNEL(remainder_by_hand) {
    int i = get_global_id(0), z = i / (w * h), rest = i - z * w * h, y = rest / w, x = rest - y * w;
    out[0] = a[x * h + y];
}

KERNEL(padded) {
    int i = get_global_id(0), x = i % w, y = i / w, sum = 0;
    for (int dy = -h; dy <= h; dy++)
        for (int dx = -2; dx <= 2; dx++)
            if (x + dx >= 0 && x + dx < w && y + dy >= 0 && y + dy < h)
                sum += a[y * w + x + dy * w + dx];
    out[0] = sum;
}

KERNEL(clamped) {
    out[0] = a[clamp(a[0] + (int)get_global_id(0), 0, w * h - 1)];
}

KERNEL(grid_stride) {
    int sum = 0;
    for (uint i = get_global_id(0); i < w * h; i += get_global_size(0))
        sum += a[i];
    out[0] = sum;
}

KERNEL(tiled) {
    int sum = 0;
    for (int tile = 0; tile < w; tile += 3)
        for (int i = 0; i < 3; i++)
            sum += a[get_global_id(0) % h * w + tile + i];
    out[0] = sum;
}

KERNEL(walking) {
    global const int *p = a + get_global_id(0) % w;
    int sum = 0;
    for (int y = 0; y < h; y++, p += w)
        sum += *p;
    out[0] = sum;
}

KERNEL(triangle) {
    int i = get_global_id(0) % (w * h), sum = 0;
    for (int j = 0; j <= i; j++)
        sum += a[i - j];
    out[0] = sum;
}

KERNEL(upper_triangle) {
    int i = get_global_id(0), n = h, sum = 0;
    for (int j = i; j < n; j++)
        sum += a[w * h - n * n + i * n + j];
    out[0] = sum;
}

KERNEL(patches) {
    int top = get_global_id(0) % h - 1, left = get_global_id(0) / h % w - 1, sum = 0;
    global const int *corner = a + (top * w + left);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            if (top + i >= 0 && left + j >= 0 && top + i < h && left + j < w)
                sum += corner[i * w + j];
    out[0] = sum;
}

constant int steps[] = {0, 1, -1, 1};

KERNEL(periodic) {
    int x = get_global_id(0) % w, y = get_global_id(0) / w % h, sum = 0;
    for (int k = 0; k < w; k++)
        sum += a[y * w + (x + steps[k & 3] + w) % w];
    out[0] = sum;
}

KERNEL(by_size_t) {
    size_t i = get_global_id(0), width = w;
    if (i < width * h)
        out[0] = a[i % width * h + i / width];
}

KERNEL(running_count) {
    int k = 0, sum = 0;
    for (int y = 0; y < h / 2; y++)
        for (int x = -w / 2; x < w / 2; x++)
            for (int part = 0; part < h / 2; part++)
                sum += a[k++];
    out[0] = sum;
}

KERNEL(butterfly) {
    uint i = get_global_id(0), span = h, low = 2 * i - (i & (span - 1));
    if (i < w * h / 2)
        out[0] = a[low] + a[low + span];
}

KERNEL(wide) {
    int i = get_global_id(0);
    if (i < w) {
        int4 v = *(global const int4 *)(a + i * h);
        out[0] = v.x + v.y + v.z + v.w;
    }
}

KERNEL(halving) {
    int sum = 0;
    for (int s = w * h - 1; s > 0; s /= 2)
        sum += a[s];
    out[0] = sum;
}

/* Each element becomes the sum of itself and its neighbours. An end counts as its own neighbour. */
kernel void halo(global int *out, global const int *a, int n) {
    local int tile[32 + 2];
    int i = get_global_id(0), l = get_local_id(0) + 1;
    if (i < n) {
        tile[l] = a[i];
        if (l == 1)
            tile[0] = i > 0 ? a[i - 1] : a[i];
        if (l == 32 || i == n - 1)
            tile[l + 1] = i < n - 1 ? a[i + 1] : a[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n)
        out[i] = tile[l - 1] + tile[l] + tile[l + 1];
}

kernel void records(global int *out, global const int *a) {
    size_t i = get_global_id(0);
    int4 v = vload4(i, a);
    out[2 * i] = v.x + v.w;
    out[2 * i + 1] = v.y - v.z;
}

typedef struct {
    char pad;
    short length;
    int2 at;
} where;

kernel void by_struct(global const int *a, global int *out, where p, uchar step, long2 more) {
    out[0] = a[p.at.y + p.length * step + more.y];
}

typedef struct {
    ulong rows, stride;
} pitch;

kernel void by_wide_struct(global const int *a, global int *out, pitch p) {
    out[0] = a[(p.rows - 1) * p.stride];
}

kernel void by_layout(global const int *a, global int *out, int beyond) {
    out[0] = a[(quoin_shape(a, 0) - 1) * quoin_stride(a, 0) + quoin_shape(a, 1) - 1 + beyond];
}

kernel void optional(global const int *bias, global int *out, int has_bias) {
    size_t i = get_global_id(0);
    out[i] = (bias ? bias[i] : 1) + (has_bias ? bias[i] : 1);
}

kernel void tile(global float *out, uint stride) {
    quoin_tile_store(out, stride, quoin_tile_fill(1.0f));
}

kernel void divide_gathered(global uint *out, global const float2 *pairs, global const int *order,
                            int count) {
    int first = get_global_id(0) * count;
    uint hash = 0;
    for (int i = 0; i < count; i++) {
        float2 pair = pairs[order[first + i]];
        float quotient = pair.x / pair.y;
        hash = hash * 31 + (isnan(quotient) ? 1 : as_uint(quotient));
    }
    out[get_global_id(0)] = hash;
}

/* The difference of the compared values may not fit in 64 bits. */
kernel void far_apart(global int *out, long start) {
    long i = get_global_id(0), a = start + (long)get_global_id(1), b = a - i;
    if (a < b)
        out[i - (get_global_size(0) - 1)] = 1;
}

kernel void gather_wide(global int *out, global const int *a, global const int *index, int count) {
    int4 sum = 0;
    for (int i = 0; i < count; i++)
        sum += *(global const int4 *)(a + index[i] * 4);
    out[0] = sum.x + sum.y + sum.z + sum.w;
}
